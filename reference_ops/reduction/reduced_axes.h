#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/lanes.h"

namespace assay {

// A tensor arranged so that each output element of a reduction comes from one lane.
struct Reduction {
  Tensor input;
  Lanes lanes;
  Shape shape;  // of the result
};

Reduction plan_reduction(const Tensor& data, const Ints& axes, bool keep_dims);
// Takes the axes from the node's attribute or second input, whichever its version has.
Reduction plan_reduction(const Node& node);

}  // namespace assay
