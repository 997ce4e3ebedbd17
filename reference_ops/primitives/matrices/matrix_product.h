#pragma once

#include <optional>

#include "reference_ops/base/tensor.h"
#include "reference_ops/primitives/windows/window.h"

namespace assay {

struct PackedWeights;

// Element (row, column) is at `offset + row * row_stride + column * column_stride` of a tensor of any numeric type.
struct Matrix {
  const Tensor* tensor;
  int64_t offset;
  int64_t row_stride;
  int64_t column_stride;

  static Matrix row_major(const Tensor& tensor, int64_t offset, int64_t columns) {
    return {&tensor, offset, columns, 1};
  }
  Matrix transposed() const { return {tensor, offset, column_stride, row_stride}; }
};

// result = alpha * (left x right) + beta * addend, rounded once.
//
// Each element of the product has the bits of `s = 0; for (k = 0; k < depth; ++k) s = fma(left(i, k), right(k, j), s)`.
// That holds too where zeros in the right operand are skipped for speed. `beta * addend` is rounded to double, and
// added in one more fused step.
struct MatrixProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Matrix left;
  Matrix right;
  // If set, `right` points at planes that it gathered (its strides are ignored). Row `plane * taps + tap` of the right
  // operand is then the input to that tap at each output position, which makes the product a convolution.
  const WindowGather* windows = nullptr;
  double alpha = 1;
  double beta = 1;
  std::optional<Matrix> addend;
  // If set, its lines are the columns of the right operand, and `right` is ignored.
  const PackedWeights* packed = nullptr;
};

// Writes row i of the result to `result` from element `offset + i * row_stride` on. Uses the spare threads.
void multiply(const MatrixProduct& product, Tensor& result, int64_t offset, int64_t row_stride);

// Numpy's matmul of tensors of rank 2 or more, whose leading axes broadcast. `result` must have `matmul_shape`.
// It is computed in double unless `result` is stored as an integer type: then it is exact and wraps.
Shape matmul_shape(const Shape& left, const Shape& right);
Tensor matmul(Tensor result, const Tensor& left, const Tensor& right);

}  // namespace assay
