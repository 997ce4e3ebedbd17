#include "conformance/reports/scoreboard.h"

#include <set>

#include "absl/time/time.h"
#include "conformance/json.h"
#include "manifests/entries/patterns.h"
#include "support/files.h"

namespace assay {
namespace {

std::string scoreboard_date(const Results& results) {
  const std::optional<absl::Time> time = results.start_time();
  return time ? absl::FormatTime("%m/%d/%Y %H:%M:%S", *time, absl::UTCTimeZone()) : "";
}

std::string runner_name(const TestFacts& test) {
  std::string_view group =
      test.group.starts_with("OnnxBackend") ? std::string_view(test.group) : runner_class_of(test.group);
  if (group.empty()) group = runner_class_of("node");
  return text(group, "::", test.name, test.name.ends_with("_cuda") ? "" : "_cpu");
}

const char* list_of(Outcome outcome) {
  return outcome == Outcome::kPass ? "passed" : is_failure(outcome) ? "failed" : "skipped";
}

// As in ONNX's own coverage report, an operator has passed if any case that uses it has.
struct OperatorCases {
  int passed = 0;
  int total = 0;
};

std::map<std::string, OperatorCases> operators_in(const Results& results) {
  std::map<std::string, OperatorCases> ops;
  for (const CaseResult& result : results.cases) {
    for (const std::string& op : result.facts.ops) {
      OperatorCases& cases = ops[op];
      ++cases.total;
      cases.passed += result.outcome == Outcome::kPass;
    }
  }
  return ops;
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

std::string scoreboard_nodes(const Results& results) {
  const std::map<std::string, OperatorCases> ops = operators_in(results);
  // The generator takes the status from the column that ONNX names after an unset variable.
  std::string csv = "Op,None,Passing cases,Cases\n";
  int passing = 0;
  for (const auto& [op, cases] : ops) {
    csv +=
        text(plain_file_name(op), cases.passed > 0 ? ",Passed!," : ",Failed!,", cases.passed, ",", cases.total, "\n");
    passing += cases.passed > 0;
  }
  return text(csv, "Summary,", passing, "/", ops.size(), " node tests passed,,\n");
}

TrendPoint::TrendPoint(const Results& run)
    : date(scoreboard_date(run)),
      counts{{"passed", 0}, {"failed", run.is_complete() ? 0 : 1}, {"skipped", 0}},
      versions{{"onnx", run.suite_version}, {run.backend, run.backend_version}} {
  for (const CaseResult& result : run.cases) ++counts[list_of(result.outcome)];
  counts["total_ops"] = static_cast<int>(operators_in(run).size());
}

std::string scoreboard_trend(const std::vector<TrendPoint>& points) {
  Json trend = Json::array();
  for (const TrendPoint& point : points) {
    Json& record = trend.emplace_back(point.counts);
    record["date"] = point.date;
    for (const auto& [name, version] : point.versions)
      record["versions"].push_back({{"name", name}, {"version", version}});
  }
  return to_text(trend);
}

}  // namespace assay
