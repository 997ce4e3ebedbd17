#pragma once

#include "conformance/backends/worker.h"
#include "reference_ops/base/time_limit.h"

namespace assay {

// For our own runs of a model that a backend is judged on. They are several, and in double precision.
inline TimeLimit reference_limit(const BackendOptions& options) {
  return TimeLimit(10 * options.timeout_seconds, options.interrupted);
}

}  // namespace assay
