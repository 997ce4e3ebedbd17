#include "conformance/reports/backend_history.h"

#include <algorithm>
#include <map>

#include "conformance/reports/failure_groups.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

struct Streak {
  std::string first_bad;
  std::string last_good;
};

// For each test of the latest run.
using Streaks = std::map<TestKey, Streak>;

void extend(Streaks& streaks, const Results& run) {
  const std::string label = run.label();
  for (const CaseResult& result : run.cases) {
    const auto found = streaks.find(result.key());
    if (found == streaks.end()) continue;
    if (result.outcome == Outcome::kPass) found->second = {"", label};
    if (is_failure(result.outcome) && found->second.first_bad.empty()) found->second.first_bad = label;
  }
}

// The last run speaks for its backend, so it must not hide a failure that another run found on that night.
void check_not_hidden(const std::string& name, const Results& run, const Streaks& held) {
  for (const CaseResult& result : run.cases) {
    require(!result.verdict.fails_run(run.strict) || held.contains(result.key()), name,
            " has several runs with different tests on ", run.label(),
            ". Only the last would be shown, which would hide the failure of ", result.facts.name,
            ": report the runs separately, or split one run with --shard");
  }
}

Json night_of(const Results& run) {
  return {{"night", run.label()},         {"version", run.backend_version}, {"passed", run.count(Outcome::kPass)},
          {"total", run.planned},         {"verdict", run.headline()},      {"green", run.findings().empty()},
          {"complete", run.is_complete()}};
}

Json failures_with_dates(const Results& latest, const Streaks& streaks) {
  std::vector<const CaseResult*> failing;
  for (const CaseResult& result : latest.cases) {
    if (is_failure(result.outcome)) failing.push_back(&result);
  }
  std::ranges::stable_sort(failing, {}, [](const CaseResult* result) { return kind_of_failure(*result); });
  Json failures = Json::array();
  for (const CaseResult* result : failing) {
    const Streak& streak = streaks.at(result->key());
    failures.push_back({{"name", result->facts.name},
                        {"outcome", to_string(result->outcome)},
                        {"class", to_string(result->verdict.test_class)},
                        {"message", result->message},
                        {"first_bad", streak.first_bad},
                        {"last_good", streak.last_good}});
  }
  return failures;
}

}  // namespace

BackendHistory read_history(const std::string& name, const std::vector<StoredRun>& runs) {
  BackendHistory history{runs.back().read()};
  const Results& latest = history.latest;
  Streaks streaks;
  for (const CaseResult& result : latest.cases) streaks[result.key()];
  for (size_t i = 0; i + 1 < runs.size(); ++i) {
    Results run = runs[i].read();
    if (run.label() == latest.label() && latest.is_complete()) check_not_hidden(name, run, streaks);
    extend(streaks, run);
    history.nights.push_back(night_of(run));
    history.earlier.trend.emplace_back(run);
    if (run.is_complete() && !latest.is_complete()) history.earlier.last_complete = std::move(run);
  }
  extend(streaks, latest);
  history.nights.push_back(night_of(latest));
  history.failures = failures_with_dates(latest, streaks);
  return history;
}

}  // namespace assay
