#pragma once

#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {

// As numpy's matmul takes them: a vector is a row on the left and a column on the right, and the result loses that
// axis.
struct MatmulOperands {
  MatmulOperands(const Tensor& a, const Tensor& b)
      : left(a.rank() == 1 ? a.reshaped({1, a.size()}) : a),
        right(b.rank() == 1 ? b.reshaped({b.size(), 1}) : b),
        product_shape(matmul_shape(left.shape(), right.shape())),
        result_shape(product_shape) {
    if (a.rank() == 1) result_shape.erase(result_shape.end() - 2);
    if (b.rank() == 1) result_shape.pop_back();
  }

  Tensor left, right;
  Shape product_shape, result_shape;
};

}  // namespace assay
