#include "conformance/suites/suite_diff.h"

#include <map>
#include <set>

#include "conformance/suites/fingerprint.h"
#include "interpreter/common/status.h"
#include "manifests/matching/matcher.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

using enum CaseChange::Kind;
using Cases = std::map<std::string, Fingerprint>;

void add_shared_names(const std::vector<CaseFolder>& sorted, std::set<std::string>& names) {
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i].name == sorted[i - 1].name) names.insert(sorted[i].name);
  }
}

// A name that several cases share is told apart by its group.
Cases read_cases(const std::vector<CaseFolder>& folders, const std::set<std::string>& shared_names) {
  std::vector<Fingerprint> prints(folders.size());
  parallel_for(std::ssize(folders), 1 << 14, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) prints[i] = fingerprint_of(folders[i]);
  });
  Cases cases;
  for (const Fingerprint& print : prints) {
    const TestFacts& test = print.facts;
    cases[shared_names.contains(test.name) ? text(test.group, "/", test.name) : test.name] = print;
  }
  return cases;
}

std::vector<std::string> differing_parts(const Fingerprint& a, const Fingerprint& b) {
  std::vector<std::string> parts;
  if (a.model != b.model) parts.emplace_back("model");
  if (a.inputs != b.inputs) parts.emplace_back("inputs");
  if (a.outputs != b.outputs) parts.emplace_back("outputs");
  if (a.tolerance != b.tolerance) parts.emplace_back("tolerance");
  return parts;
}

std::vector<CaseChange> changes_between(const Cases& before, const Cases& after) {
  const auto content = [](const Fingerprint& print) {
    return text(print.model, " ", print.inputs, " ", print.outputs);
  };
  std::multimap<std::string, std::string> gone;  // names by content
  for (const auto& [name, print] : before) {
    if (!after.contains(name)) gone.emplace(content(print), name);
  }
  std::vector<CaseChange> changes;
  for (const auto& [name, print] : after) {
    if (const auto kept = before.find(name); kept != before.end()) {
      const std::vector<std::string> parts = differing_parts(kept->second, print);
      if (!parts.empty()) changes.push_back({kChanged, name, name, parts});
    } else if (const auto [twin, end] = gone.equal_range(content(print)); twin != end) {
      changes.push_back({kRenamed, twin->second, name, differing_parts(before.at(twin->second), print)});
      gone.erase(twin);
    } else {
      changes.push_back({kAdded, "", name});
    }
  }
  for (const auto& [digests, name] : gone) changes.push_back({kRemoved, name, ""});
  std::ranges::sort(changes, {}, [](const CaseChange& c) { return std::tie(c.kind, c.old_name, c.new_name); });
  return changes;
}

// An entry counts whichever backend or system it is meant for.
void add_touched_entries(const Manifest& manifest, const Cases& before, const Cases& after, SuiteDiff& diff) {
  std::vector<const Entry*> entries;
  std::vector<TouchedEntry> touched;
  for (const Entry& entry : manifest.entries) {
    entries.push_back(&entry);
    touched.push_back({manifest.file, entry});
  }
  const Matcher matcher(entries, value_or_throw(complete({})));
  const auto match_all = [&](const Cases& cases, int64_t TouchedEntry::* count) {
    std::map<std::string, std::vector<int>> ids;
    for (const auto& [name, print] : cases) {
      for (const int id : ids[name] = matcher.naming(print.facts)) ++(touched[id].*count);
    }
    return ids;
  };
  auto old_ids = match_all(before, &TouchedEntry::old_matches);
  auto new_ids = match_all(after, &TouchedEntry::new_matches);
  for (const CaseChange& change : diff.changes) {
    std::vector<int> ids;
    std::ranges::set_union(old_ids[change.old_name], new_ids[change.new_name], std::back_inserter(ids));
    for (const int id : ids) touched[id].changes.push_back(change);
  }
  std::ranges::copy_if(touched, std::back_inserter(diff.entries),
                       [](const TouchedEntry& entry) { return !entry.changes.empty(); });
}

}  // namespace

SuiteDiff diff_suites(const std::filesystem::path& old_suite, const std::filesystem::path& new_suite,
                      const std::vector<Manifest>& manifests) {
  const std::vector<CaseFolder> old_folders = find_cases({old_suite});
  const std::vector<CaseFolder> new_folders = find_cases({new_suite});
  std::set<std::string> shared_names;
  add_shared_names(old_folders, shared_names);
  add_shared_names(new_folders, shared_names);
  const Cases before = read_cases(old_folders, shared_names);
  const Cases after = read_cases(new_folders, shared_names);

  SuiteDiff diff{{old_suite, suite_version(old_suite), std::ssize(before)},
                 {new_suite, suite_version(new_suite), std::ssize(after)},
                 changes_between(before, after)};
  diff.unchanged = diff.old_suite.cases -
                   std::ranges::count_if(diff.changes, [](const CaseChange& change) { return change.kind != kAdded; });
  for (const Manifest& manifest : manifests) add_touched_entries(manifest, before, after, diff);
  return diff;
}

}  // namespace assay
