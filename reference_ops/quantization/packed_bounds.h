#pragma once

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/quantization/low_bit.h"

namespace assay {

// MatMulNBits's `accuracy_level`: the coarsest type to which a backend may convert the left operand.
enum class AccuracyLevel { kUnset, kFloat32, kFloat16, kBfloat16, kInt8 };

struct ProductError {
  Tensor worst;
  Tensor typical;
};

// The error of `product` on `left`, whose unrounded result is `exact`. Each element of `left` may be off by `moved`.
// A backend may round the weights to the type of `left`, and may subtract the zero points after summing.
ProductError packed_product_error(const ErrorBudget& budget, const LowBitProduct& product, const Tensor& left,
                                  const std::optional<Array<double>>& moved, const Tensor& exact,
                                  AccuracyLevel level = AccuracyLevel::kUnset);

}  // namespace assay
