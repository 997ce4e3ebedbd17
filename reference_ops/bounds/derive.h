#pragma once

#include "reference_ops/bounds/error_budget.h"

namespace assay {

struct BoundSettings {
  // In which a backend sums; it never counts as narrower than the operands.
  ElementType accumulator = ElementType::kFloat32;
};

struct BoundedOutput {
  Value exact;  // unrounded; absent where the node omits the output
  Allowance allowance;
  double underflow = 0;  // an absolute error that every element may have besides
};

struct BoundedInput {
  Value value;
  // The backend computed it, and may hold it more precisely than a type narrower than float32 shows.
  bool computed = false;
};

// Runs one node on the given inputs, and says what a correct backend may give. Empty for a node that has no rule:
// control flow, a function, a user's operator.
std::optional<std::vector<BoundedOutput>> derive_bounds(const NodeSpec& spec, const std::vector<BoundedInput>& inputs,
                                                        const std::vector<bool>& wanted, const BoundSettings& settings);

}  // namespace assay
