#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

// Writes results.json and every report of one run into a folder.
void write_run_reports(const Results& results, const std::filesystem::path& folder);

}  // namespace assay
