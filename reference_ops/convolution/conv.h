#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/windows/window.h"

namespace assay {

struct ConvGeometry {
  Window window;
  int64_t groups;
  Shape shape;  // of the result
};

// Checks the operands of Conv, or of an operator with its attributes, against each other. `bias` may be null.
ConvGeometry conv_geometry(const Node& node, const Tensor& x, const Tensor& w, const Tensor* bias);

// The spatial shape of the weights, checked against `kernel_shape`.
Shape kernel_of(const Node& node, const Tensor& w);

// Input `i`, checked to have a value for each map; null where it is omitted.
const Tensor* bias_of(const Node& node, int i, int64_t maps);

// Sums are made in double, which would not keep integers exact.
void require_floating(const Tensor& x);

}  // namespace assay
