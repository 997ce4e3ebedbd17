#include "manifests/matching/coverage.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {
namespace {

std::vector<const Entry*> addresses_of(const std::vector<Entry>& entries) {
  std::vector<const Entry*> addresses(entries.size());
  std::ranges::transform(entries, addresses.begin(), [](const Entry& entry) { return &entry; });
  return addresses;
}

// Entries of different roles never replace one another.
int role_of(const Entry& entry) {
  if (entry.status == EntryStatus::kTolerance) return 2 + entry.rtol.has_value() + 2 * entry.atol.has_value();
  return entry.excuses_failure();
}

bool holds_wherever(const Conditions& wider, const Conditions& when) {
  return (wider.backends.empty() || (wider.backends == when.backends && wider.fixture == when.fixture)) &&
         (wider.systems.empty() || wider.systems == when.systems) &&
         (wider.unevaluated.empty() || wider.unevaluated == when.unevaluated);
}

}  // namespace

bool have_same_effect(const Entry& left, const Entry& right) {
  const auto effect = [](const Entry& e) {
    return std::tie(e.status, e.expect, e.message, e.run, e.rtol, e.atol, e.expires);
  };
  return effect(left) == effect(right);
}

std::string effect_of(const Entry& entry) {
  std::string effect = absl::StrCat(to_string(entry.status), entry.run, entry.expires, "\n", entry.message, "\n");
  for (const Outcome outcome : entry.expect) effect += to_string(outcome);
  return effect;
}

std::string scope_of(const Entry& entry) {
  std::string scope =
      absl::StrCat(entry.section, "\n", role_of(entry), entry.when.fixture, "\n", entry.when.unevaluated);
  for (const auto* list : {&entry.when.backends, &entry.when.systems, &entry.rule.ops, &entry.rule.types}) {
    absl::StrAppend(&scope, "\n", absl::StrJoin(*list, ","));
  }
  for (const OpsetRange range : entry.rule.opsets) absl::StrAppend(&scope, "\n", range.first, "-", range.last);
  return scope;
}

Coverage::Coverage(const Manifest& manifest, const std::vector<TestRecord>& records, const ManifestOptions& options)
    : records_(records),
      matcher_(addresses_of(manifest.entries), options),
      names_a_test_(manifest.entries.size()),
      tests_of_(manifest.entries.size()),
      entries_of_(records.size()),
      winners_(records.size(), -1),
      is_allowed_(records.size()) {
  for (int test = 0; test < records.size(); ++test) {
    const TestFacts& facts = records[test].facts;
    for (const int entry : matcher_.naming(facts)) {
      names_a_test_[entry] = true;
      if (!satisfies(facts, at(entry).rule)) continue;
      tests_of_[entry].push_back(test);
      entries_of_[test].push_back(entry);
      if (!matcher_.holds(entry, facts)) continue;
      if (at(entry).status == EntryStatus::kAllowed) is_allowed_[test] = true;
      if (at(entry).excuses_failure() && (winners_[test] < 0 || beats(entry, winners_[test], test)))
        winners_[test] = entry;
    }
  }
  absl::flat_hash_map<std::string, int> first_of;
  for (const Entry& entry : manifest.entries) {
    const int index = originals_.size();
    const std::string key =
        absl::StrCat(scope_of(entry), "\n", static_cast<int>(entry.pattern.syntax), entry.pattern.text);
    const int first = first_of.try_emplace(key, index).first->second;
    originals_.push_back(first == index ? -1 : first);
  }
}

bool Coverage::covers(int entry, int test) const { return std::ranges::binary_search(entries_of_[test], entry); }

bool Coverage::beats(int rival, int entry, int test) const {
  return matcher_.rank(rival, records_[test].facts) > matcher_.rank(entry, records_[test].facts);
}

bool Coverage::competes(int rival, int entry) const {
  return rival != entry && role_of(at(rival)) == role_of(at(entry)) && holds_wherever(at(rival).when, at(entry).when);
}

// Whether `wider` says the same of all the entry's tests, and of more tests or in more runs.
bool Coverage::includes(int wider, int entry) const {
  if (!competes(wider, entry) || !have_same_effect(at(wider), at(entry))) return false;
  const bool is_wider = tests_of_[wider].size() > tests_of_[entry].size() || !competes(entry, wider);
  return is_wider && std::ranges::all_of(tests_of_[entry], [&](int test) { return covers(wider, test); });
}

int Coverage::shadower_of(int entry) const {
  if (tests_of_[entry].empty()) return -1;
  for (const int rival : entries_of_[tests_of_[entry][0]]) {
    if (includes(rival, entry)) return rival;
  }
  // Or it loses on every test, to entries that are not themselves reported as needless beside it.
  absl::flat_hash_map<int, bool> is_needless;
  int shadower = -1;
  for (const int test : tests_of_[entry]) {
    const auto found = std::ranges::find_if(entries_of_[test], [&](int rival) {
      if (!competes(rival, entry) || !beats(rival, entry, test)) return false;
      const auto [known, is_new] = is_needless.try_emplace(rival);
      if (is_new) {
        const bool is_twin = originals_[rival] >= 0 && have_same_effect(at(rival), at(originals_[rival]));
        known->second = is_twin || includes(entry, rival);
      }
      return !known->second;
    });
    if (found == entries_of_[test].end()) return -1;
    shadower = *found;
  }
  return shadower;
}

bool Coverage::can_stand_in(int twin, int entry) const {
  if (!have_same_effect(at(twin), at(entry))) return false;
  return std::ranges::all_of(tests_of_[entry], [&](int test) {
    return std::ranges::none_of(entries_of_[test], [&](int rival) {
      return role_of(at(rival)) == role_of(at(entry)) && !have_same_effect(at(rival), at(entry)) &&
             beats(rival, twin, test) && beats(entry, rival, test);
    });
  });
}

}  // namespace assay
