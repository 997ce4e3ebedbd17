#pragma once

#include "reference_ops/primitives/lanes/weighted_sums.h"

namespace assay {

// Each position along one axis of a result, as a sum of positions along that axis of the input.
struct AxisSums {
  // Whether every sum copies one element or has no terms, so that any type will do.
  bool only_picks() const;

  int64_t axis;
  WeightedSums sums;
};

// Applies the sums of each axis in turn, in the order that is fastest. `axes` rise. Sums are taken in float64, and the
// last of them may be stored as `storage` at once. A position whose sum has no terms is left for the caller to fill.
Tensor apply_separable(Tensor input, const std::vector<AxisSums>& axes, ElementType storage);

}  // namespace assay
