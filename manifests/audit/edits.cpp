#include "manifests/audit/edits.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "manifests/audit/narrower_globs.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/reasons.h"

namespace assay {
namespace {

using enum FindingKind;

class EditChooser {
 public:
  EditChooser(const Manifest& manifest, const std::vector<TestRecord>& records, const Coverage& coverage,
              std::vector<EntryAudit>& entries)
      : manifest_(manifest), records_(records), coverage_(coverage), entries_(entries) {}

  void choose(bool remove_dead) {
    for (int id = 0; id < entries_.size(); ++id) {
      EntryAudit& audit = entries_[id];
      if (audit.find(kDuplicate)) drop_a_twin(id);
      if (remove_dead && audit.find(kDead) && is_editable(audit)) audit.edit = Edit::kRemove;
    }
    for (int id = 0; id < entries_.size(); ++id) {
      EntryAudit& audit = entries_[id];
      if (audit.find(kStale) && is_disproved(id) && is_editable(audit) && audit.edit == Edit::kKeep) retire(id);
      if (audit.edit == Edit::kKeep && !audit.find(kTooBroad)) spelled_.emplace(key(audit.entry, audit.entry.text), id);
    }
    for (int id = 0; id < entries_.size(); ++id) {
      if (entries_[id].find(kTooBroad) && entries_[id].edit == Edit::kKeep) narrow(id);
    }
  }

 private:
  static bool keep(EntryAudit& audit, std::string_view why) {
    std::string note = absl::StrCat("left as it is: ", why);
    if (std::ranges::count(audit.notes, note) == 0) audit.notes.push_back(std::move(note));
    return false;
  }

  static bool is_editable(EntryAudit& audit) {
    return !audit.entry.item.empty() || keep(audit, "it is not written in a form that can be edited safely");
  }

  // Whether passes in this run speak for every run in which the entry holds.
  bool is_disproved(int id) {
    EntryAudit& audit = entries_[id];
    if (std::ranges::any_of(coverage_.tests_of(id), [&](int test) { return records_[test].may_be_refusal; })) {
      return keep(audit,
                  "ONNX's runner reports BackendIsNotSupposedToImplementIt as a pass, and these results cannot tell; "
                  "give --backend, or the JUnit file of a pytest that has onnx-assay installed");
    }
    const Entry& entry = audit.entry;
    const std::string platform = entry.when.systems.empty() ? platform_in_prose(entry.reason) : "";
    if (!platform.empty()) return keep(audit, absl::StrCat("its reason mentions ", platform));
    // Where a section answers to several names, they are names of one provider.
    const bool has_other_backends = entry.section.empty() && entry.when.backends.size() > 1;
    return (entry.when.systems.size() <= 1 && !has_other_backends) ||
           keep(audit, "it also applies to other backends or platforms");
  }

  // Equal for names that would say the same, however they are quoted.
  static std::string key(const Entry& entry, std::string_view spelled) {
    if (const size_t quote = spelled.find_first_of("\"'"); quote <= 1)
      spelled = spelled.substr(quote + 1, spelled.size() - quote - 2);
    return absl::StrCat(scope_of(entry), "\n", effect_of(entry), "\n", spelled);
  }

  // Of two that differ, the later one wins, so it is the earlier that can go.
  void drop_a_twin(int id) {
    int& survivor = survivors_.try_emplace(coverage_.original_of(id), coverage_.original_of(id)).first->second;
    const int needless = coverage_.can_stand_in(survivor, id) ? id : std::exchange(survivor, id);
    if (is_editable(entries_[needless])) entries_[needless].edit = Edit::kRemove;
  }

  void retire(int id) {
    EntryAudit& audit = entries_[id];
    const auto promote = manifest_.dialect->promote;
    const bool is_allowed =
        std::ranges::all_of(coverage_.tests_of(id), [&](int test) { return coverage_.is_allowed(test); });
    const bool stays =
        promote != nullptr && !is_allowed && !promote(audit.entry, manifest_.at(audit.entry.item)).empty();
    audit.edit = stays ? Edit::kPromote : Edit::kRemove;
  }

  // An exact name would overtake the entry that wins now, and might not excuse what that one does.
  bool is_overruled(const Entry& entry, int test) const {
    if (coverage_.winner(test) < 0) return false;
    const Entry& winner = manifest_.entries[coverage_.winner(test)];
    const bool is_conditional =
        !winner.when.backends.empty() || !winner.when.systems.empty() || !winner.when.unevaluated.empty();
    return !have_same_effect(winner, entry) && (!is_conditional || scope_of(winner) == scope_of(entry));
  }

  static void take_from(EntryAudit& audit, const std::string& name) {
    std::erase(audit.narrowed_to, name);
    if (audit.edit == Edit::kNarrow && audit.narrowed_to.empty()) audit.edit = Edit::kRemove;
  }

  void narrow(int id) {
    EntryAudit& audit = entries_[id];
    const Entry& entry = audit.entry;
    if (entry.is_rule() || entry.pattern.syntax == Syntax::kExact || manifest_.dialect->spell == nullptr) {
      keep(audit, "only a glob or regex can be narrowed");
      return;
    }
    if (!is_disproved(id) || !is_editable(audit)) return;
    std::vector<int> passing;
    std::vector<int> wanted;
    for (const int test : coverage_.tests_of(id)) {
      if (records_[test].passed()) passing.push_back(test);
      if (!records_[test].passed() && !is_overruled(entry, test)) wanted.push_back(test);
    }
    const Dialect& dialect = *manifest_.dialect;
    const Regex pattern(to_regex(entry.pattern));
    const std::vector<std::string> globs = narrower_globs(manifest_, entry, records_, wanted, passing);
    for (size_t i = 0; i < wanted.size(); ++i) {
      std::string name = globs[i].empty() ? dialect.spell(pattern, entry, records_[wanted[i]].facts) : globs[i];
      if (dialect.quote != nullptr) name = dialect.quote(name);
      const auto [known, is_new] = spelled_.emplace(key(entry, name), id);
      // An exact name wins wherever it stands. A glob must stay in its last place, to override those in between.
      const bool moves = !is_new && known->second < id && globs[i].find_first_of("*?") != std::string::npos;
      if (moves) take_from(entries_[std::exchange(known->second, id)], name);
      if (is_new || moves) audit.narrowed_to.push_back(std::move(name));
    }
    audit.edit = audit.narrowed_to.empty() ? Edit::kRemove : Edit::kNarrow;
  }

  const Manifest& manifest_;
  const std::vector<TestRecord>& records_;
  const Coverage& coverage_;
  std::vector<EntryAudit>& entries_;
  absl::flat_hash_map<int, int> survivors_;        // by the first of a set of duplicates
  absl::flat_hash_map<std::string, int> spelled_;  // with the entry that has it
};

}  // namespace

void choose_edits(const Manifest& manifest, const std::vector<TestRecord>& records, const Coverage& coverage,
                  bool remove_dead, std::vector<EntryAudit>& entries) {
  EditChooser(manifest, records, coverage, entries).choose(remove_dead);
}

}  // namespace assay
