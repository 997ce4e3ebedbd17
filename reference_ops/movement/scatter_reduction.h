#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/movement/addressing.h"

namespace assay {

enum class ScatterReduction { kNone, kAdd, kMul, kMax, kMin };

// `data` with each run of `updates` folded, in order, into the run that it addresses. Each element is rounded once.
Tensor scatter_reduced(const Node& node, ScatterReduction reduction, const Tensor& data, const Runs& runs,
                       const Tensor& updates);

}  // namespace assay
