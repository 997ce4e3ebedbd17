#pragma once

#include "reference_ops/quantization/linear.h"

// The operators of com.microsoft that give what DequantizeLinear, a standard operator and QuantizeLinear give in turn.
namespace assay {

struct RealResult {
  Tensor values;
  Quantization to;
  // For its error bound: the size of the terms that may cancel in a value, and the roundings that it passes through.
  double cancelling = 0;
  double roundings = 0;
};

// What such a node quantizes.
RealResult real_result(const Node& node);

}  // namespace assay
