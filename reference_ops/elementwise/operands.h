#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// The two operands of a binary operator, ready for numpy's broadcasting.
struct BinaryOperands {
  Tensor a;
  Tensor b;
  Shape shape;  // of the result
};

// Before opset 7 only B broadcasts, only when asked to, and it lines up with A from `axis` on.
BinaryOperands binary_operands(const Node& node);

// Room for the result of a unary operator: the type and shape of the first input.
Tensor allocate_like_input(const Node& node);

// The same for a real-valued formula. Integers go through double and are truncated; bool is refused.
Tensor allocate_real_result(const Node& node);

}  // namespace assay
