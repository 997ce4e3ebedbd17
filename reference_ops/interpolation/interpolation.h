#pragma once

#include <algorithm>
#include <cmath>

#include "reference_ops/base/tensor.h"

// What the operators that sample between elements share.
namespace assay {

inline double linear_weight(double distance) { return std::max(0.0, 1 - distance); }

// Keys' cubic, in factors, which keep its zeros exact.
inline double cubic_weight(double distance, double a) {
  if (distance <= 1) return (distance - 1) * ((a + 2) * distance * distance - distance - 1);
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// Rounds a coordinate on its way to a step, as the arithmetic of its type would. The 16-bit types cannot count pixels,
// so they count as float32, as they do in every runtime. Where float32 cannot either, the value is left as it is.
inline double step_rounded(ElementType type, double value) {
  return type != ElementType::kFloat64 && std::fabs(value) < 0x1p24 ? static_cast<float>(value) : value;
}

// Interpolated values as the integer or bool type that `values` declares: each goes through `to_whole`, and saturates.
Tensor saturated_integers(const Tensor& values, double (*to_whole)(double));

}  // namespace assay
