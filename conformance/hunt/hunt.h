#pragma once

#include "conformance/hunt/findings.h"
#include "conformance/results/judge.h"

namespace assay {

struct HuntOptions {
  BackendOptions backend;
  JudgeOptions judge;
  std::string accumulator = "float32";
  double budget_seconds = 600;
  std::optional<uint64_t> most_graphs;  // of all shards together
  uint64_t seed = 0;
  Shard shard;
  int jobs = 0;  // workers; 0: one for each core
  std::filesystem::path out;
  std::string night;

  // Called from the workers' threads, one call at a time.
  std::function<void(const HuntRecord& record)> on_progress;
  std::function<void(const HuntFinding& finding)> on_finding;
  std::function<void(const std::string& warning)> on_warning;
};

// Draws graphs, runs them on a backend and reduces what fails, until the budget ends. It writes each distinct fault as
// a case, and the reports. If the backend's `interrupted` or a fault stops it, those say that they are incomplete.
absl::StatusOr<HuntRecord> hunt(const HuntOptions& options);

}  // namespace assay
