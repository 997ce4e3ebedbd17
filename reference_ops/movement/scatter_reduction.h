#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/movement/addressing.h"

namespace assay {

enum class ScatterReduction { kNone, kAdd, kMul, kMax, kMin };

ScatterReduction reduction_of(const Node& node);

// Where the updates of a Scatter, ScatterElements or ScatterND node go.
Runs scatter_targets(const Node& node);

// Calls `combine(target, source)` with the positions of each pair of elements in the data and the updates.
template <class F>
void for_each_update(const Runs& runs, const F& combine) {
  const int64_t length = runs.length;
  int64_t source = 0;
  for (const int64_t offset : runs.offsets) {
    for (int64_t i = 0; i < length; ++i) combine(offset + i, source + i);
    source += length;
  }
}

// `data` with each run of `updates` folded, in order, into the run that it addresses. Each element is rounded once.
Tensor scatter_reduced(const Node& node, ScatterReduction reduction, const Tensor& data, const Runs& runs,
                       const Tensor& updates);

}  // namespace assay
