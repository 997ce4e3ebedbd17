#pragma once

#include "conformance/results/judge.h"
#include "conformance/runs/case_run.h"

namespace assay {

struct SuiteOptions {
  std::vector<std::filesystem::path> suites;  // the official one if empty
  std::vector<std::string> filters;           // globs on names; any of them selects a case
  Shard shard;
  int jobs = 0;  // workers; 0: one for each core
  BackendOptions backend;
  CompareOptions compare;
  JudgeOptions judge;
  std::filesystem::path out;  // nothing is written if empty
  bool resume = false;
  std::string night;

  // Called from the workers' threads, one call at a time.
  std::function<void(const CaseResult& result, int64_t done, int64_t planned)> on_result;
  std::function<void(const std::string& warning)> on_warning;
};

// What `assay test FOLDER` needs to run a case with these options.
std::vector<std::string> repeat_flags(const SuiteOptions& options);

// Runs a suite on a backend, judges each case and writes the reports. If the backend's `interrupted` or a fault
// stops it, the reports say that they are incomplete.
absl::StatusOr<Results> run_suite(const SuiteOptions& options);

}  // namespace assay
