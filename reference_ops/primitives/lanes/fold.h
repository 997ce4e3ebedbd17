#pragma once

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/tensor.h"

namespace assay {

// Integer sums wrap. Extremes are NaN if any value is, and +0 is greater than -0.
enum class Fold { kSum, kMaximum, kMinimum };

// Reduces any distinct axes in [0, rank) to size 1, a tile at a time, so that the input is neither widened nor
// transposed as a whole. `to_terms` may first rewrite each tile's values; it runs on several threads at once.
// Terms are combined pairwise, in an order that depends on the shape and the axes alone. No terms give zero, or the far
// end of the input type's range.
template <Arithmetic T>
Array<T> fold(const Tensor& input, const Ints& axes, Fold how, FunctionRef<void(std::span<T>)> to_terms);

template <Arithmetic T>
Array<T> fold(const Tensor& input, const Ints& axes, Fold how);

}  // namespace assay
