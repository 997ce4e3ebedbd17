#pragma once

#include <atomic>
#include <future>

#include "conformance/backends/worker.h"
#include "conformance/comparison/judgement.h"
#include "conformance/diagnosis/batched_run.h"

namespace assay {

// Judges a backend's outputs by the bounds of the whole model. Those take many runs, so they are computed only when
// they are needed, and a large model first tries narrower ones that take fewer.
class WholeModel {
 public:
  WholeModel(const BatchedRun& run, const BoundSettings& settings, const BackendOptions& options)
      : run_(run), settings_(settings), options_(options) {}
  ~WholeModel() { stop_early_bounds(); }
  WholeModel(const WholeModel&) = delete;
  WholeModel& operator=(const WholeModel&) = delete;

  // Computes the narrow bounds on another thread, while this one waits for the backend.
  void start_early_bounds();
  void wait_for_early_bounds();
  void stop_early_bounds();

  // The message names no output.
  Judgement judge(const std::vector<Value>& outputs);
  // Exposing values changes how a backend rounds. This says whether two runs differ by more than that explains.
  bool differ(const std::vector<Value>& outputs, const std::vector<Value>& exposed);

  // Why there are no bounds, if they were needed and did not fit in memory.
  const std::string& obstacle() const { return obstacle_; }

 private:
  bool is_cleared_early(const std::vector<Value>& outputs);
  // Null if there is an obstacle.
  const ModelBounds* bounds();

  const BatchedRun& run_;
  BoundSettings settings_;
  const BackendOptions& options_;
  std::atomic<bool> is_stopped_ = false;
  std::future<std::optional<ModelBounds>> pending_;
  std::optional<ModelBounds> narrow_;
  std::vector<Value> cleared_;  // the first outputs that `narrow_` admitted
  std::optional<ModelBounds> bounds_;
  std::string obstacle_;
};

}  // namespace assay
