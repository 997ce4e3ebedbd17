#pragma once

#include "conformance/diagnosis/batched_run.h"
#include "conformance/diagnosis/findings.h"

namespace assay {

// Compares our runs of a model in its 16-bit types and in double precision. If they are far apart, finds the nodes
// that have to be kept in float32 to bring them together. `outputs` are a backend's, or empty.
std::optional<PrecisionDamage> find_precision_damage(const BatchedRun& run, const std::vector<Value>& outputs);

}  // namespace assay
