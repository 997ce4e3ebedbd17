#include "conformance/reports/failure_groups.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "conformance/reports/blamed_operators.h"
#include "conformance/reports/gist.h"
#include "manifests/audit/causes.h"
#include "manifests/audit/failure_message.h"
#include "reference_ops/base/error.h"
#include "support/wording.h"

namespace assay {
namespace {

// In the order of FailureKind.
constexpr std::array<std::string_view, 6> kSectionHeadings = {
    "Wrong answers", "Crashes and hangs", "Errors", "Not supported", "Rounding-sized differences", "Broken test cases"};

// A message that so many operators give is taken for one fault outside them.
constexpr size_t kOperatorsOfSharedCause = 3;
constexpr ptrdiff_t kMostNamesInTitle = 4;
constexpr size_t kLongestListOfNames = 32;

// As many as fit a title, and at least one.
std::string some_of(const std::vector<std::string>& names, std::string_view separator) {
  std::string title;
  for (auto end = names.begin() + std::min(std::ssize(names), kMostNamesInTitle); end != names.begin(); --end) {
    title = absl::StrJoin(names.begin(), end, separator);
    if (end != names.end()) title += text(" and ", names.end() - end, " more");
    if (title.size() <= kLongestListOfNames) break;
  }
  return title;
}

class FailureRanking {
 public:
  explicit FailureRanking(const Results& results) : results_(results), blamed_(results.cases) {
    for (const CaseResult& result : results.cases) {
      if (result.outcome != Outcome::kPass) continue;
      for (const std::string& op : result.facts.ops) passes_[op].push_back(&result.facts);
    }
  }

  std::vector<FailureSection> sections(bool of_regressions) const {
    std::map<FailureKind, std::vector<size_t>> by_kind;
    for (size_t i = 0; i < results_.cases.size(); ++i) {
      const CaseResult& result = results_.cases[i];
      if (is_failure(result.outcome) && (result.verdict.test_class == TestClass::kRegression) == of_regressions)
        by_kind[kind_of_failure(result)].push_back(i);
    }
    std::vector<FailureSection> found;
    found.reserve(by_kind.size());
    for (const auto& [kind, cases] : by_kind) {
      std::vector<FailureGroup> groups = kind == FailureKind::kLacking ? by_feature(cases) : by_operator(cases);
      std::ranges::stable_sort(groups, std::greater(),
                               [](const FailureGroup& group) { return std::pair(group.broke, group.cases.size()); });
      std::string tally = tally_of(groups, std::ssize(cases));
      found.push_back({kind, std::string(kSectionHeadings[static_cast<size_t>(kind)]), std::move(tally),
                       std::ssize(cases), std::move(groups)});
    }
    return found;
  }

 private:
  // What a backend lacks is as often a type or an opset as an operator.
  std::vector<FailureGroup> by_feature(const std::vector<size_t>& refusals) const {
    std::vector<TestRecord> records;
    records.reserve(results_.cases.size());
    for (const size_t i : refusals)
      records.push_back({results_.cases[i].facts, Outcome::kRefused, gist_of(results_.cases[i]).text});
    // A wrong answer, too, shows that the backend has the feature.
    for (const CaseResult& result : results_.cases) {
      if (result.outcome == Outcome::kPass || result.outcome == Outcome::kMismatch)
        records.push_back({result.facts, Outcome::kPass});
    }
    std::vector<FailureGroup> groups;
    for (const Cause& cause : group_failures(records)) {
      if (cause.tests.empty()) continue;
      FailureGroup& group = groups.emplace_back(FailureGroup{cause.title});
      group.cases.reserve(cause.tests.size());
      for (const size_t record : cause.tests) group.cases.push_back(refusals[record]);
      choose_example(group);
    }
    return groups;
  }

  // Where another tool's results do not say what a test uses, its class or fixture stands in.
  std::string subject_of(const CaseResult& result) const {
    return result.facts.ops.empty() ? result.facts.group : some_of(blamed_.of(result), " + ");
  }

  std::vector<FailureGroup> by_operator(const std::vector<size_t>& failures) const {
    std::vector<std::pair<std::string, Gist>> described;
    described.reserve(failures.size());
    std::map<std::string, std::set<std::string>> subjects_of_cause;
    for (const size_t i : failures) {
      const auto& [subject, gist] = described.emplace_back(subject_of(results_.cases[i]), gist_of(results_.cases[i]));
      if (!gist.shared_cause.empty()) subjects_of_cause[gist.shared_cause].insert(subject);
    }
    struct Members {
      std::vector<size_t> cases;
      std::map<std::string, int64_t> subjects;
    };
    std::map<std::array<std::string, 3>, Members> alike;
    for (size_t k = 0; k < failures.size(); ++k) {
      const auto& [subject, gist] = described[k];
      const bool is_shared = subjects_of_cause[gist.shared_cause].size() >= kOperatorsOfSharedCause;
      Members& members = alike[{is_shared ? "" : subject, is_shared ? gist.shared_cause : gist.cause,
                                results_.cases[failures[k]].passes_with}];
      members.cases.push_back(failures[k]);
      ++members.subjects[subject];
    }
    std::vector<FailureGroup> groups;
    groups.reserve(alike.size());
    for (auto& [key, members] : alike) {
      std::vector<std::string> names;
      names.reserve(members.subjects.size());
      for (const auto& [name, count] : members.subjects) names.push_back(name);
      std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) { return members.subjects[name]; });
      std::string title = some_of(names, ", ") + scope_of(names, members.cases);
      groups.push_back({.title = std::move(title), .passes_with = key[2], .cases = std::move(members.cases)});
      choose_example(groups.back(), names.front());
    }
    return groups;
  }

  // " with float64" or " at opset 1-7", if that sets all the failures apart from every pass of the operators.
  std::string scope_of(const std::vector<std::string>& ops, const std::vector<size_t>& failures) const {
    std::vector<const TestFacts*> passes;
    for (const std::string& op : ops) {
      if (const auto found = passes_.find(op); found != passes_.end())
        passes.insert(passes.end(), found->second.begin(), found->second.end());
    }
    if (passes.empty() || failures.size() < 2) return "";
    const auto failing = std::views::transform(failures, [&](size_t i) { return &results_.cases[i].facts; });
    const int first = std::ranges::min(failing, {}, &TestFacts::opset)->opset;
    const int last = std::ranges::max(failing, {}, &TestFacts::opset)->opset;
    const auto is_within = [&](const TestFacts* test) { return test->opset >= first && test->opset <= last; };
    const auto is_silent_on_types = [&](size_t i) {
      return results_.cases[i].outcome == Outcome::kError && !speaks_of_types(results_.cases[i].message);
    };
    // The few tests of one version of an operator may share a type by chance, and fail for an attribute.
    const bool is_type_incidental =
        first == last && !std::ranges::all_of(passes, is_within) && std::ranges::all_of(failures, is_silent_on_types);
    for (const std::string& type : failing.front()->types) {
      const auto has_type = [&](const TestFacts* test) { return std::ranges::count(test->types, type) > 0; };
      if (!is_type_incidental && std::ranges::all_of(failing, has_type) && std::ranges::none_of(passes, has_type))
        return " with " + type;
    }
    if (first <= 0 || std::ranges::any_of(passes, is_within)) return "";
    return text(" at opset ", first, first == last ? "" : text("-", last));
  }

  // `op` is the operator that the title names first.
  void choose_example(FailureGroup& group, const std::string& op = "") const {
    std::ranges::stable_sort(group.cases, {}, [&](size_t i) {
      const CaseResult& result = results_.cases[i];
      return std::tuple(result.change != Change::kBroke, std::ranges::count(result.facts.ops, op) == 0,
                        result.facts.ops.size(), result.elements == 0, result.elements, result.facts.types.size());
    });
    group.gist = gist_of(results_.cases[group.cases.front()]).text;
    group.broke = std::ranges::count(group.cases, Change::kBroke, [&](size_t i) { return results_.cases[i].change; });
  }

  static std::string tally_of(const std::vector<FailureGroup>& groups, int64_t cases) {
    int64_t broke = 0;
    std::map<std::string, int64_t> by_flags;
    for (const FailureGroup& group : groups) {
      broke += group.broke;
      if (!group.passes_with.empty()) by_flags[group.passes_with] += std::ssize(group.cases);
    }
    std::string tally = text(count_of(cases, "case"), " in ", count_of(std::ssize(groups), "group"));
    if (broke > 0) tally += text("; ", broke, " passed in the baseline");
    for (const auto& [flags, count] : by_flags)
      tally += text("; ", count, count == 1 ? " passes" : " pass", " with ", flags);
    return tally;
  }

  const Results& results_;
  BlamedOperators blamed_;
  std::map<std::string, std::vector<const TestFacts*>> passes_;
};

}  // namespace

FailureKind kind_of_failure(const CaseResult& result) {
  switch (result.outcome) {
    case Outcome::kMismatch:
      return result.is_rounding_sized ? FailureKind::kRoundingSized : FailureKind::kWrongAnswer;
    case Outcome::kCrash:
    case Outcome::kTimeout:
      return FailureKind::kCrashOrHang;
    case Outcome::kRefused:
      return FailureKind::kLacking;
    case Outcome::kInvalid:
      return FailureKind::kBrokenCase;
    default:
      return FailureKind::kError;
  }
}

RankedFailures rank_failures(const Results& results) {
  const FailureRanking ranking(results);
  return {ranking.sections(true), ranking.sections(false)};
}

}  // namespace assay
