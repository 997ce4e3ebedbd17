#include "conformance/results/importer.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "conformance/results/import.h"

namespace assay {

void Importer::add(std::string_view group, std::string_view name, CaseResult result) {
  if (name == kUnfinishedTest) return set_unfinished("the run did not finish");
  // GoogleTest gives no name to a failure in a suite's or the program's set-up.
  if (name.empty() && is_failure(result.outcome)) name = kOutsideAnyTest;
  require(!name.empty(), "a test has no name, as when a run is interrupted");
  result.facts = facts_from_name(group, name);
  result.message = std::string(absl::StripAsciiWhitespace(result.message).substr(0, kLongestText));

  result.unconfirmed &= result.outcome == Outcome::kPass && result.facts.group.starts_with("OnnxBackend");
  results_.last_reported = result.facts.name;

  // A test may be reported again: rerun, or failing in its teardown. One failure makes it a failure.
  const auto [known, is_new] =
      positions_.emplace(std::pair(result.facts.name, result.facts.group), results_.cases.size());
  if (is_new) return results_.cases.push_back(std::move(result));
  CaseResult& earlier = results_.cases[known->second];
  const bool flaky = std::min(earlier.outcome, result.outcome) == Outcome::kPass &&
                     is_failure(std::max(earlier.outcome, result.outcome));
  if (!is_failure(earlier.outcome) && result.outcome != Outcome::kNotRun) earlier = std::move(result);
  earlier.flaky |= flaky;
}

void Importer::set_unfinished(std::string reason) {
  if (results_.unfinished.empty()) results_.unfinished = std::move(reason);
}

void Importer::notice_fail_fast(const CaseResult& result, std::string_view file, int64_t line) {
  if (has_failure_ && result.outcome == Outcome::kNotRun &&
      absl::StripAsciiWhitespace(result.message) == text(file, ":", line))
    set_unfinished("GoogleTest stopped at a failure, and skipped the rest");
  if (result.outcome != Outcome::kNotRun) has_failure_ = is_failure(result.outcome);
}

void Importer::set_start(const std::string& stamp) {
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S",
                             "%m/%d/%Y %H:%M:%S"}) {
    absl::Time time;
    if (absl::ParseTime(format, stamp, &time, nullptr))
      results_.started = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
  }
}

Results Importer::finish() {
  require(!results_.cases.empty() || !results_.unfinished.empty(), "it holds no test");
  results_.planned = std::ssize(results_.cases);
  results_.sort_cases();
  return std::move(results_);
}

Outcome outcome_of_googletest_skip(std::string_view message) {
  static const LazyRE2 kSourceLine = {R"([^\n]*:\d+\n)"};
  RE2::Consume(&message, *kSourceLine);
  return outcome_of_skip(message);
}

}  // namespace assay
