#pragma once

#include "conformance/results/results.h"

// The files of ONNX's backend scoreboard.
namespace assay {

// report.json
std::string scoreboard_report(const Results& results);
// trend.json, from one backend's runs in order.
std::string scoreboard_trend(const std::vector<Results>& runs);

}  // namespace assay
