#include "manifests/triage/first_rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/audit/causes.h"
#include "manifests/audit/failure_message.h"

namespace assay {
namespace {

// A rule and the failures behind it.
struct RuleDraft {
  Rule rule;
  size_t example = 0;
  size_t tests = 0;
  bool has_several_reasons = false;
};

std::string text_of(const std::vector<OpsetRange>& opsets) {
  return absl::StrJoin(opsets, ",", [](std::string* out, OpsetRange range) { *out += to_string(range); });
}

// A test that ran, even to a wrong answer or a crash, shows that its operators and types are not simply lacking.
std::vector<TestRecord> evidence_for_rules(const std::vector<TestRecord>& records) {
  std::vector<TestRecord> evidence(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const TestRecord& record = records[i];
    if (!record.outcome || record.outcome == Outcome::kNotRun) continue;
    evidence[i] = {record.facts, was_rejected(record) ? record.outcome : Outcome::kPass, record.message};
  }
  return evidence;
}

// The failures of one operator say nothing of a type or an opset in the others.
Rule supported_rule(const Cause& cause, const std::vector<TestRecord>& records) {
  Rule rule = cause.features;
  const std::vector<std::string>& ops = records[cause.tests.front()].facts.ops;
  if (ops.size() == 1 && std::ranges::all_of(cause.tests, [&](size_t test) { return records[test].facts.ops == ops; }))
    rule.ops = ops;
  return rule;
}

size_t typical_test(const std::vector<size_t>& tests, const std::vector<FailureReason>& reasons) {
  std::map<std::string_view, size_t> counts;
  for (const size_t test : tests) ++counts[reasons[test].key];
  return std::ranges::max(tests, {}, [&](size_t test) { return counts[reasons[test].key]; });
}

// Joins the rules that have one reason and differ in `list` alone. The result covers just what they did.
template <class T>
void join_along(std::vector<T> Rule::* list, const std::vector<FailureReason>& reasons,
                std::vector<RuleDraft>& drafts) {
  std::map<std::string, size_t> places;
  std::vector<RuleDraft> joined;
  for (const RuleDraft& draft : drafts) {
    Rule rest = draft.rule;
    (rest.*list).clear();
    const std::string key =
        absl::StrCat(reasons[draft.example].key, "\n", (draft.rule.*list).empty(), absl::StrJoin(rest.ops, ","), "\n",
                     absl::StrJoin(rest.types, ","), "\n", text_of(rest.opsets));
    const auto [place, is_new] = places.try_emplace(key, joined.size());
    if (is_new) {
      joined.push_back(draft);
      continue;
    }
    RuleDraft& first = joined[place->second];
    std::ranges::copy(draft.rule.*list, std::back_inserter(first.rule.*list));
    first.tests += draft.tests;
    first.has_several_reasons |=
        draft.has_several_reasons || reasons[first.example].text != reasons[draft.example].text;
  }
  for (RuleDraft& draft : joined) {
    std::ranges::sort(draft.rule.ops);
    std::ranges::sort(draft.rule.types);
    std::ranges::sort(draft.rule.opsets, {}, &OpsetRange::first);
  }
  drafts = std::move(joined);
}

}  // namespace

std::vector<Entry> first_rules(const std::vector<TestRecord>& records, const std::vector<FailureReason>& reasons) {
  std::vector<RuleDraft> drafts;
  std::set<std::pair<std::vector<std::string>, std::string_view>> unexplained;
  for (const Cause& cause : group_failures(evidence_for_rules(records))) {
    // A rule asks for any of its operators, so it cannot name a pair.
    if (cause.evidence == Evidence::kFeatures && cause.features.ops.size() <= 1) {
      drafts.push_back({supported_rule(cause, records), typical_test(cause.tests, reasons), cause.tests.size()});
    } else {
      for (const size_t test : cause.tests) unexplained.emplace(records[test].facts.ops, reasons[test].key);
    }
  }
  // An operator has few tests of each type and opset, so they may all fail for an attribute or an input. That shows
  // where the same words come with a type and opset that work, or where the type is one of several and goes
  // unmentioned.
  std::erase_if(drafts, [&](const RuleDraft& draft) {
    const TestRecord& example = records[draft.example];
    const bool type_is_a_guess =
        !draft.rule.types.empty() && example.facts.types.size() > 1 && !speaks_of_types(example.message);
    return parts_of(draft.rule) > 1 &&
           (type_is_a_guess || unexplained.contains({example.facts.ops, reasons[draft.example].key}));
  });
  join_along(&Rule::types, reasons, drafts);
  join_along(&Rule::opsets, reasons, drafts);
  join_along(&Rule::ops, reasons, drafts);
  // For one test, the name says more.
  std::erase_if(drafts, [](const RuleDraft& draft) { return draft.tests < 2; });
  // The later of two rules applies, so the most general come last.
  std::ranges::stable_sort(drafts, {}, [&](const RuleDraft& draft) {
    const Rule& rule = draft.rule;
    return std::tuple(records[draft.example].outcome == Outcome::kRefused, -parts_of(rule), rule.ops.empty(), rule.ops);
  });

  std::vector<Entry> rules;
  rules.reserve(drafts.size());
  for (const RuleDraft& draft : drafts) {
    const Outcome outcome = records[draft.example].outcome.value_or(Outcome::kError);
    rules.push_back({.rule = draft.rule,
                     .status = outcome == Outcome::kRefused ? EntryStatus::kUnsupported : EntryStatus::kDisabled,
                     .reason = absl::StrCat(draft.has_several_reasons ? "e.g. " : "", reasons[draft.example].text),
                     .expect = {outcome}});
  }
  return rules;
}

}  // namespace assay
