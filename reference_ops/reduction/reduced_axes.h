#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {

// A tensor arranged so that each output element of a reduction comes from one lane.
struct ReductionPlan {
  Tensor input;
  Lanes lanes;
  Shape shape;  // of the result
  Ints order;   // the permutation that arranged the input
};

ReductionPlan plan_reduction(const Tensor& data, const Ints& axes, bool keep_dims);
Shape reduced_shape(const Shape& shape, const Ints& sorted_axes, bool keep_dims);

// The axes of the first input that a node reduces, from its attribute or second input, whichever its version has.
// They are sorted, distinct and in [0, rank).
Ints reduced_axes(const Node& node);

// Undoes the arrangement, for a tensor in the shape of `plan.input`.
Tensor in_original_order(const Tensor& arranged, const ReductionPlan& plan);

}  // namespace assay
