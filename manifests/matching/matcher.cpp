#include "manifests/matching/matcher.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "manifests/entries/patterns.h"
#include "manifests/entries/spelling.h"
#include "manifests/entries/vocabulary.h"
#include "manifests/matching/pattern_set.h"

namespace assay {
namespace {

constexpr size_t kNameForms = static_cast<size_t>(NameForm::kNodeId) + 1;

bool shares_an_item(const std::vector<std::string>& wanted, const std::vector<std::string>& present) {
  return wanted.empty() || std::ranges::find_first_of(wanted, present, absl::EqualsIgnoreCase) != wanted.end();
}

// nGraph's backends are in capitals, which tells its fixtures from a folder or a Python class.
bool names_a_backend(std::string_view group) {
  for (const std::string_view part : absl::StrSplit(group, '/')) {
    if (part.size() > 1 && absl::ascii_isupper(part[0]) && std::ranges::none_of(part, absl::ascii_islower)) return true;
  }
  return false;
}

}  // namespace

struct Matcher::Index {
  std::array<PatternSet, kNameForms> patterns;
  absl::flat_hash_map<std::string, std::vector<int>> rules_by_op;  // in lower case
  std::vector<int> other_rules;
};

Matcher::Matcher(std::vector<const Entry*> entries, const ManifestOptions& options)
    : entries_(std::move(entries)), index_(std::make_unique<Index>()) {
  // `when: {backend: exec}` holds for "exec:./run", as `backend: my_module` does for "python:my_module".
  const std::pair<std::string, std::string> parts = absl::StrSplit(options.backend, absl::MaxSplits(':', 1));
  absl::flat_hash_set<std::string> backends = {canonical_backend(options.backend), canonical_backend(parts.first),
                                               canonical_backend(parts.second)};
  for (const std::string& provider : options.providers) backends.insert(canonical_backend(provider));
  const auto is_running = [&](const std::string& backend) { return backends.contains(canonical_backend(backend)); };

  for (int id = 0; id < entries_.size(); ++id) {
    const Entry& entry = *entries_[id];
    holds_.push_back((entry.when.backends.empty() || std::ranges::any_of(entry.when.backends, is_running)) &&
                     shares_an_item(entry.when.systems, {options.os}));
    if (!entry.is_rule()) {
      index_->patterns[static_cast<size_t>(entry.pattern.form)].add(entry.pattern, id);
    } else if (entry.rule.ops.empty()) {
      index_->other_rules.push_back(id);
    } else {
      for (const std::string& op : entry.rule.ops) index_->rules_by_op[absl::AsciiStrToLower(op)].push_back(id);
    }
  }
  for (PatternSet& set : index_->patterns) set.compile();
}

Matcher::~Matcher() = default;

std::vector<int> Matcher::naming(const TestFacts& test) const {
  std::vector<int> ids = index_->other_rules;
  for (size_t form = 0; form < kNameForms; ++form) {
    const PatternSet& set = index_->patterns[form];
    if (set.empty()) continue;
    for (const std::string& name : names_in_form(test, static_cast<NameForm>(form))) set.append_matches(name, ids);
  }
  for (const std::string& op : test.ops) {
    const auto found = index_->rules_by_op.find(absl::AsciiStrToLower(op));
    if (found != index_->rules_by_op.end()) ids.insert(ids.end(), found->second.begin(), found->second.end());
  }
  std::erase_if(ids, [&](int id) { return entry(id).is_rule() && !satisfies(test, entry(id).rule); });
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

bool Matcher::holds(int id, const TestFacts& test) const {
  const std::string& fixture = entry(id).when.fixture;
  if (fixture.empty()) return holds(id);
  if (test.group == fixture || test.group.ends_with("/" + fixture)) return true;
  return !names_a_backend(test.group) && holds(id);
}

std::pair<int, int> Matcher::rank(int id, const TestFacts& test) const {
  return {is_exact_name(entry(id).pattern, test) + !entry(id).is_rule(), id};
}

std::vector<int> Matcher::applying(const TestFacts& test) const {
  std::vector<int> ids = naming(test);
  std::erase_if(ids, [&](int id) { return !holds(id, test) || !satisfies(test, entry(id).rule); });
  std::ranges::sort(ids, std::greater(), [&](int id) { return rank(id, test); });
  return ids;
}

bool satisfies(const TestFacts& test, const Rule& rule) {
  const auto has_opset = [&](OpsetRange range) { return range.first <= test.opset && test.opset <= range.last; };
  return shares_an_item(rule.ops, test.ops) && shares_an_item(rule.types, test.types) &&
         (rule.opsets.empty() || std::ranges::any_of(rule.opsets, has_opset));
}

absl::StatusOr<ManifestOptions> complete(ManifestOptions options) {
  const std::optional<std::string> system = canonical_system(options.os.empty() ? "linux" : options.os);
  if (!system) return absl::InvalidArgumentError(unknown_word("operating system", options.os, system_names()));
  const std::optional<std::string> today = options.today.empty() ? current_date() : canonical_date(options.today);
  if (!today) return absl::InvalidArgumentError(absl::StrCat("'", options.today, "' is not a date like 2027-06-01"));
  options.os = *system;
  options.today = *today;
  return options;
}

}  // namespace assay
