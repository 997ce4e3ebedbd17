#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

// Reads our own results, JUnit XML (pytest, CTest), GoogleTest's XML or JSON, or the scoreboard's report.json.
// Cases from another tool are not yet judged.
Results import_results(const std::filesystem::path& path);

// Other tools say only that a test failed; its message often says how.
Outcome failure_from_message(const std::string& message);
// Less a `_cpu` suffix and a `DISABLED_` prefix.
TestFacts facts_from_name(std::string_view group, std::string_view name);

}  // namespace assay
