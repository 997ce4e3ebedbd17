#pragma once

#include "conformance/results/judge.h"

namespace assay {

struct ClassifyOptions {
  std::filesystem::path results;
  std::vector<std::filesystem::path> suites;  // where to look up each test's operators and types
  std::string backend;                        // its name, where the results do not give it
  std::vector<std::string> filters;           // the globs that the run was limited to
  std::string night;
  JudgeOptions judge;
  std::filesystem::path out;  // nothing is written if empty
  std::function<void(const std::string& warning)> on_warning;
};

// Judges a run that was made earlier or by another tool, and writes the reports.
absl::StatusOr<Results> classify_results(const ClassifyOptions& options);

}  // namespace assay
