#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "manifests/matching/matcher.h"
#include "manifests/readers/lines.h"
#include "manifests/triage/triage.h"
#include "manifests/writers/yaml_writer.h"

namespace assay {
namespace {

constexpr size_t kLongestMessage = 160;

std::string first_line(std::string_view message) {
  return shortened(message.substr(0, message.find_first_of("\r\n")), kLongestMessage);
}

std::string reason_of(const TestRecord& record) {
  if (!record.bad_test.empty()) return record.bad_test;
  if (!record.cause.empty()) return record.cause;
  if (record.needed_rtol || record.needed_atol) return "the difference is rounding-sized";
  return record.message.empty() ? std::string(to_string(*record.outcome)) : first_line(record.message);
}

// Rules for what the backend refuses altogether. They also hold for the tests that later ONNX releases add.
std::vector<Entry> rules_for_refusals(const std::vector<TestRecord>& records) {
  std::vector<TestRecord> evidence;
  for (const TestRecord& record : records) {
    if (!record.passed() && !record.failed()) continue;
    // A test that ran, even to a wrong answer, shows that its operators are not simply lacking.
    if (record.outcome == Outcome::kRefused) {
      evidence.push_back(record);
    } else if (record.passed() || record.outcome == Outcome::kMismatch) {
      evidence.push_back({record.facts, Outcome::kPass});
    }
  }
  std::vector<Entry> rules;
  for (const Cause& cause : group_failures(evidence)) {
    // A rule asks for any of its operators, so it cannot name a pair. For one test, the name says more.
    if (cause.evidence != Evidence::kFeatures || cause.features.ops.size() > 1 || cause.tests.size() < 2) continue;
    rules.push_back({.rule = cause.features,
                     .status = EntryStatus::kUnsupported,
                     .reason = cause.message.empty() ? "refused" : first_line(cause.message),
                     .expect = {Outcome::kRefused}});
  }
  return rules;
}

}  // namespace

std::string initial_manifest(const std::vector<TestRecord>& records) {
  std::vector<Entry> entries = rules_for_refusals(records);
  // One name may stand for several imported tests, and its entry must then excuse them all.
  std::map<std::string_view, Entry> by_name;
  for (const TestRecord& record : records) {
    if (!record.failed()) continue;
    const bool is_refused = record.outcome == Outcome::kRefused;
    const auto [found, is_new] = by_name.try_emplace(record.facts.name);
    Entry& entry = found->second;
    if (is_new) {
      entry = {.pattern = {record.facts.name},
               .status = is_refused ? EntryStatus::kUnsupported : EntryStatus::kDisabled,
               .reason = reason_of(record)};
    }
    if (std::ranges::count(entry.expect, *record.outcome) == 0) entry.expect.push_back(*record.outcome);
    const auto covers = [&](const Entry& rule) { return satisfies(record.facts, rule.rule); };
    if (is_new && is_refused && std::ranges::any_of(entries, covers)) by_name.erase(found);
  }

  std::map<std::pair<std::vector<Outcome>, std::string>, std::vector<Entry>> alike;
  for (auto& [name, entry] : by_name) alike[{entry.expect, message_shape(entry.reason)}].push_back(std::move(entry));
  for (auto& [key, group] : alike) {
    const bool is_shared = std::ranges::count(group, group[0].reason, &Entry::reason) == group.size();
    const std::string reason =
        is_shared ? group[0].reason : absl::StrCat("as in ", group[0].pattern.text, ": ", group[0].reason);
    for (Entry& entry : group) {
      entry.reason = reason;
      entries.push_back(std::move(entry));
    }
  }
  return write_yaml(entries, {});
}

}  // namespace assay
