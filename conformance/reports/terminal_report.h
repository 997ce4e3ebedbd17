#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "conformance/results/results.h"

namespace assay {

// About a screen of lines on the cases that need attention, the gravest first. `out` holds the run's reports.
std::vector<std::string> terminal_report(const Results& results, const std::filesystem::path& out);

}  // namespace assay
