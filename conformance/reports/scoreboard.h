#pragma once

#include "conformance/results/results.h"

// The files of ONNX's backend scoreboard.
namespace assay {

// What trend.json says of one run.
struct TrendPoint {
  explicit TrendPoint(const Results& run);

  std::string date;
  std::map<std::string, int> counts;
  std::vector<std::pair<std::string, std::string>> versions;
};

// report.json
std::string scoreboard_report(const Results& results);
// nodes.csv
std::string scoreboard_nodes(const Results& results);
// trend.json, from one backend's runs in order.
std::string scoreboard_trend(const std::vector<TrendPoint>& points);

}  // namespace assay
