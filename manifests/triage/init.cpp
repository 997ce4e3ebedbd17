#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/matching/matcher.h"
#include "manifests/triage/first_rules.h"
#include "manifests/triage/name_cover.h"
#include "manifests/triage/triage.h"
#include "manifests/writers/yaml_writer.h"

namespace assay {
namespace {

constexpr size_t kFewestTestsOfOwnEntry = 5;

// What is worst comes first.
constexpr std::pair<Outcome, const char*> kNamedSections[] = {
    {Outcome::kMismatch, "Wrong results"}, {Outcome::kCrash, "Crashes"},
    {Outcome::kTimeout, "Timeouts"},       {Outcome::kError, "Errors"},
    {Outcome::kInvalid, "Broken tests"},   {Outcome::kRefused, "Unsupported attributes and inputs"}};

// The rule that applies to the failure and can stand for it, if any. One for a whole operator, type or opset comes to
// expect both refusals and errors, where it has both.
std::optional<size_t> excuse_by_rule(const TestRecord& record, std::vector<Entry>& rules) {
  const auto winner = std::ranges::find_if(rules.rbegin(), rules.rend(),
                                           [&](const Entry& rule) { return satisfies(record.facts, rule.rule); });
  if (winner == rules.rend() || !was_rejected(record)) return std::nullopt;
  const Outcome outcome = record.outcome.value_or(Outcome::kError);
  if (std::ranges::count(winner->expect, outcome) == 0) {
    if (parts_of(winner->rule) > 1) return std::nullopt;
    winner->expect.push_back(outcome);
  }
  return static_cast<size_t>(rules.rend() - winner) - 1;
}

// Wrong values and crashes read alike whatever their cause, so an operator that has many gets an entry of its own.
void split_by_operator(const std::vector<TestRecord>& records, std::vector<FailureReason>& reasons) {
  std::map<std::string, std::vector<size_t>> by_operator;
  for (size_t test = 0; test < records.size(); ++test) {
    const std::string& key = reasons[test].key;
    if (records[test].outcome == Outcome::kCrash || absl::StrContains(key, "elements differ"))
      by_operator[absl::StrCat(key, "\n", absl::StrJoin(records[test].facts.ops, ","))].push_back(test);
  }
  for (const auto& [key, tests] : by_operator) {
    for (size_t i = 0; i < tests.size() && tests.size() >= kFewestTestsOfOwnEntry; ++i) reasons[tests[i]].key = key;
  }
}

// The failures that have one reason.
struct AlikeFailures {
  std::vector<size_t> all;
  std::vector<size_t> unexcused;
};

std::vector<Entry> entries_for(const AlikeFailures& failures, const std::vector<TestRecord>& records,
                               const std::vector<FailureReason>& reasons, const NameCover& names) {
  const size_t example = failures.unexcused.front();
  const Outcome outcome = records[example].outcome.value_or(Outcome::kError);
  Entry shared = {.status = outcome == Outcome::kRefused ? EntryStatus::kUnsupported : EntryStatus::kDisabled,
                  .reason = reasons[example].text,
                  .expect = {outcome}};
  if (std::ranges::any_of(failures.unexcused, [&](size_t test) { return reasons[test].text != shared.reason; }))
    shared.reason = absl::StrCat("e.g. ", records[example].facts.name, ": ", shared.reason);
  std::vector<Entry> entries;
  for (std::string& pattern : names.cover(failures.unexcused, failures.all))
    entries.emplace_back(shared).pattern.text = std::move(pattern);
  return entries;
}

}  // namespace

std::string initial_manifest(const std::vector<TestRecord>& records, bool only_names) {
  std::vector<FailureReason> reasons(records.size());
  for (size_t test = 0; test < records.size(); ++test) {
    if (records[test].failed()) reasons[test] = reason_for(records[test]);
  }
  std::vector<Entry> rules = only_names ? std::vector<Entry>() : first_rules(records, reasons);
  std::set<size_t> rules_in_use;
  split_by_operator(records, reasons);
  std::map<std::string_view, AlikeFailures> by_reason;
  for (size_t test = 0; test < records.size(); ++test) {
    if (!records[test].failed()) continue;
    AlikeFailures& alike = by_reason[reasons[test].key];
    alike.all.push_back(test);
    if (const std::optional<size_t> rule = excuse_by_rule(records[test], rules)) {
      rules_in_use.insert(*rule);
    } else {
      alike.unexcused.push_back(test);
    }
  }

  std::vector<Entry> entries;
  for (const size_t rule : rules_in_use) {
    const bool is_refusal = rules[rule].status == EntryStatus::kUnsupported;
    entries.emplace_back(std::move(rules[rule])).section =
        is_refusal ? "Unsupported operators, opsets and types"
                   : "Operators, opsets and types that always raise an error";
  }
  const NameCover names(records, only_names);
  for (const auto& [outcome, section] : kNamedSections) {
    std::vector<std::vector<Entry>> groups;
    for (const auto& [key, alike] : by_reason) {
      if (!alike.unexcused.empty() && records[alike.all.front()].outcome == outcome)
        groups.push_back(entries_for(alike, records, reasons, names));
    }
    std::ranges::sort(groups, {}, [](const std::vector<Entry>& group) { return group.front().pattern.text; });
    for (std::vector<Entry>& group : groups) {
      for (Entry& entry : group) entries.emplace_back(std::move(entry)).section = section;
    }
  }
  return write_yaml(entries, {}, YamlLayout::kCompact);
}

}  // namespace assay
