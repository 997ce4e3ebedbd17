#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/window.h"

namespace assay {

struct ConvGeometry {
  Window window;
  int64_t groups;
  Shape shape;  // of the result
};

// Checks the operands of Conv, or of an operator with its attributes, against each other. `bias` may be null.
ConvGeometry conv_geometry(const Node& node, const Tensor& x, const Tensor& w, const Tensor* bias);

}  // namespace assay
