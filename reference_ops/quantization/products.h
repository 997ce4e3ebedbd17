#pragma once

#include "reference_ops/linear_algebra/matmul_operands.h"
#include "reference_ops/quantization/linear.h"

// The parts of quantized matrix products. Their sums are exact.
namespace assay {

// Codes minus their zero point. Padding them with zeros pads the codes with the zero point.
Tensor centred(const Tensor& codes, const Tensor& zero_point);

// left * right / output, each step rounded as float32 would: the product of two scales underflows a narrower type.
Tensor scale_factor(const Tensor& left, const Tensor& right, const Tensor& output);

class MatrixOperands : public MatmulOperands {
 public:
  using MatmulOperands::MatmulOperands;

  // A scale or zero point of the left or the right operand, in a shape that broadcasts to it and to the product.
  Tensor per_row(const Tensor& parameter) const;
  Tensor per_column(const Tensor& parameter) const;

  Tensor product(ElementType type, const Tensor& left_zero, const Tensor& right_zero) const;
};

// left x right * factor: a product of centred codes, taken to real values. The result is not rounded.
struct QuantizedProduct {
  Tensor left, right;
  Tensor factor;
  Shape result_shape;

  Tensor operator()() const;
};

// `right` may have parameters for each column, and `left` for each row.
QuantizedProduct integer_product(const Tensor& left, const Quantization& of_left, const Tensor& right,
                                 const Quantization& of_right);

}  // namespace assay
