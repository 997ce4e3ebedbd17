#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

// Reads our own results, JUnit XML (pytest, CTest), GoogleTest's XML or JSON, or the scoreboard's report.json.
// Cases from another tool are not yet judged, and have lost a `_cpu` suffix and a `DISABLED_` prefix.
Results import_results(const std::filesystem::path& path);

}  // namespace assay
