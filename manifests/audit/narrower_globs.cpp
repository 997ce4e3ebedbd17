#include "manifests/audit/narrower_globs.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "manifests/matching/matcher.h"
#include "manifests/readers/dialect.h"

namespace assay {
namespace {

// Where a name is sure to work, it says more than a glob for one or two tests.
constexpr size_t kFewestTestsOfPlainGlob = 3;

// A place in a glob at which a test's name may begin: `*.` and `test_cast_?`.
struct GlobSplit {
  std::string head;
  std::function<bool(std::string_view)> fits_rest;
};

// The shortest head comes first, because it relies least on the group that the records give a test.
std::vector<GlobSplit> splits_of(std::string_view glob, bool keeps_head) {
  std::vector<GlobSplit> splits;
  const bool is_bare_name = glob.starts_with("test_") && glob.find_first_of(".:") == std::string_view::npos;
  for (size_t end = 1; end <= glob.size() && !is_bare_name; ++end) {
    if (!absl::StrContains("*.:", glob[end - 1])) continue;
    const bool is_open = glob[end - 1] == '*';
    if (glob.substr(0, end).ends_with("::*")) continue;  // pytest's own classes stand there
    const std::string head(glob.substr(0, end));
    const auto fits_rest = name_filter({std::string(glob.substr(is_open ? end - 1 : end))});
    splits.push_back({head, fits_rest});
    if (is_open) splits.push_back({head + ".", fits_rest});
  }
  splits.insert(keeps_head ? splits.end() : splits.begin(), {"", name_filter({std::string(glob)})});
  return splits;
}

// Whether the list's runner knows test_abs only as test_abs_cpu.
bool spells_the_device(const Manifest& manifest, const Entry& entry) {
  if (absl::StrContains(entry.text, "::OnnxBackend")) return true;
  bool has_name = false;
  for (const Entry& other : manifest.entries) {
    if (other.is_rule() || other.text.ends_with('*') || other.text.ends_with("_cuda")) continue;
    if (!other.text.ends_with("_cpu")) return false;
    has_name = true;
  }
  return has_name;
}

class GlobNarrower {
 public:
  GlobNarrower(const Manifest& manifest, const Entry& entry)
      : dialect_(*manifest.dialect),
        has_own_runner_(manifest.dialect != &kAssayDialect),
        ends_open_(entry.text.ends_with('*')),
        spells_device_(has_own_runner_ && spells_the_device(manifest, entry)),
        splits_(splits_of(entry.text, has_own_runner_)) {}

  std::vector<std::string> narrow(const std::vector<TestRecord>& records, const std::vector<int>& wanted,
                                  const std::vector<int>& passing) {
    for (const int test : wanted) propose(records[test].facts);
    std::vector<const Entry*> entries(candidates_.size());
    std::ranges::transform(candidates_, entries.begin(), [](const Candidate& candidate) { return &candidate.entry; });
    const Matcher matcher(entries, {});
    for (const int test : passing) {
      for (const int id : matcher.naming(records[test].facts)) candidates_[id].matches_a_pass = true;
    }
    std::vector<std::vector<int>> choices;
    for (const int test : wanted) {
      std::vector<int>& ids = choices.emplace_back(matcher.naming(records[test].facts));
      // test_abs_* matches test_abs only in a runner that adds the device.
      const std::string name = absl::StrCat(records[test].facts.name, "_");
      std::erase_if(ids, [&](int id) { return candidates_[id].matches_a_pass || candidates_[id].start == name; });
      for (const int id : ids) ++candidates_[id].tests;
    }
    std::vector<std::string> globs(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!choices[i].empty())
        globs[i] = candidates_[std::ranges::max(choices[i], {}, [&](int id) { return merit(id); })].entry.text;
    }
    return globs;
  }

 private:
  struct Candidate {
    Entry entry;
    int split = 0;
    std::string start;  // of the names that it matches
    size_t tests = 0;
    bool matches_a_pass = false;
  };

  // Each matches no name that the original glob does not.
  void propose(const TestFacts& test) {
    const std::string& name = test.name;
    const std::string with_device = name_in_form(test, NameForm::kDevice);
    for (int split = 0; split < splits_.size(); ++split) {
      const auto offer = [&](std::string_view start, std::string_view wildcard) {
        if (!splits_[split].fits_rest(start)) return false;
        std::string text = absl::StrCat(splits_[split].head, start, wildcard);
        if (known_.insert(text).second)
          candidates_.push_back({{.text = text, .pattern = dialect_.pattern_of(text)}, split, std::string(start)});
        return true;
      };
      if (spells_device_ ? !offer(with_device, "") : !offer(name, "")) offer(spells_device_ ? name : with_device, "");
      if (!ends_open_) continue;
      offer(name, "*");
      for (size_t gap = name.find('_'); gap < name.find('['); gap = name.find('_', gap + 1))
        offer(std::string_view(name).substr(0, gap + 1), "*");
    }
  }

  // The first split, then the most tests, then a final `*`, then the most letters.
  std::tuple<int, size_t, bool, size_t> merit(int id) const {
    const Candidate& candidate = candidates_[id];
    const bool is_open = candidate.entry.text.ends_with('*');
    const bool needs_many = is_open && (!has_own_runner_ || splits_[candidate.split].head.empty());
    return {-candidate.split, needs_many && candidate.tests < kFewestTestsOfPlainGlob ? 0 : candidate.tests, is_open,
            candidate.entry.text.size()};
  }

  const Dialect& dialect_;
  bool has_own_runner_;
  bool ends_open_;
  bool spells_device_;
  std::vector<GlobSplit> splits_;
  std::vector<Candidate> candidates_;
  absl::flat_hash_set<std::string> known_;
};

}  // namespace

std::vector<std::string> narrower_globs(const Manifest& manifest, const Entry& entry,
                                        const std::vector<TestRecord>& records, const std::vector<int>& wanted,
                                        const std::vector<int>& passing) {
  if (entry.pattern.syntax != Syntax::kGlob) return std::vector<std::string>(wanted.size());
  return GlobNarrower(manifest, entry).narrow(records, wanted, passing);
}

}  // namespace assay
