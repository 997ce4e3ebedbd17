#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/movement/addressing.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {

enum class ScatterReduction { kNone, kAdd, kMul, kMax, kMin, kMean };

ScatterReduction reduction_of(const Node& node);

// Where the updates of a Scatter, ScatterElements or ScatterND node go.
Runs scatter_targets(const Node& node);

// Calls `combine(target, source)` with the positions of each pair of elements in the data and the updates, for runs
// [begin, end).
template <class F>
void for_each_update(const Runs& runs, int64_t begin, int64_t end, const F& combine) {
  for_each_located(runs.locate, begin, end, [&, length = runs.length](int64_t run, std::span<const int64_t> offsets) {
    if (length == 1) {
      for (const int64_t offset : offsets) combine(offset, run++);
      return;
    }
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < length; ++i) combine(offset + i, run * length + i);
      ++run;
    }
  });
}

template <class F>
void for_each_update(const Runs& runs, const F& combine) {
  for_each_update(runs, 0, runs.count, combine);
}

// `data` with each run of `updates` folded, in order, into the run that it addresses. Each element is rounded once.
Tensor scatter_reduced(const Node& node, ScatterReduction reduction, const Tensor& data, const Runs& runs,
                       const Tensor& updates);

}  // namespace assay
