#include "conformance/reports/scoreboard.h"

#include <set>

#include "absl/time/time.h"
#include "conformance/json.h"

namespace assay {
namespace {

std::string scoreboard_date(const Results& results) {
  absl::Time time;
  const bool known = absl::ParseTime(absl::RFC3339_full, results.started, &time, nullptr);
  return known ? absl::FormatTime("%m/%d/%Y %H:%M:%S", time, absl::UTCTimeZone()) : "";
}

std::string runner_name(const TestFacts& test) {
  static const std::map<std::string, std::string> kKinds = {{"real", "Real"},
                                                            {"simple", "Simple"},
                                                            {"pytorch-converted", "PyTorchConverted"},
                                                            {"pytorch-operator", "PyTorchOperator"}};
  const auto kind = kKinds.find(test.group);
  const std::string group = test.group.starts_with("OnnxBackend")
                                ? test.group
                                : text("OnnxBackend", kind != kKinds.end() ? kind->second : "Node", "ModelTest");
  return text(group, "::", test.name, test.name.ends_with("_cuda") ? "" : "_cpu");
}

const char* list_of(Outcome outcome) {
  return outcome == Outcome::kPass ? "passed" : is_failure(outcome) ? "failed" : "skipped";
}

}  // namespace

std::string scoreboard_report(const Results& results) {
  std::map<std::string, std::set<std::string>> lists = {{"passed", {}}, {"failed", {}}, {"skipped", {}}};
  for (const CaseResult& result : results.cases) lists[list_of(result.outcome)].insert(runner_name(result.facts));
  if (!results.is_complete()) lists["failed"].emplace(kUnfinishedTest);
  Json json = lists;
  json["date"] = scoreboard_date(results);
  return to_text(json);
}

std::string scoreboard_trend(const std::vector<Results>& runs) {
  Json trend = Json::array();
  for (const Results& run : runs) {
    std::map<std::string, int> counts = {{"passed", 0}, {"failed", 0}, {"skipped", 0}};
    std::set<std::string> passing_ops;
    for (const CaseResult& result : run.cases) {
      ++counts[list_of(result.outcome)];
      if (result.outcome == Outcome::kPass) passing_ops.insert(result.facts.ops.begin(), result.facts.ops.end());
    }
    if (!run.is_complete()) ++counts["failed"];
    Json& record = trend.emplace_back(counts);
    record["date"] = scoreboard_date(run);
    record["total_ops"] = passing_ops.size();
    record["versions"] = {{{"name", "onnx"}, {"version", run.suite_version}},
                          {{"name", run.backend}, {"version", run.backend_version}}};
  }
  return to_text(trend);
}

}  // namespace assay
