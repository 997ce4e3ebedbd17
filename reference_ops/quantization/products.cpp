#include "reference_ops/quantization/products.h"

#include <functional>

#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/convolution/conv.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/convolve.h"

// Matrix products and convolutions of quantized operands. Their sums are exact.
namespace assay {
namespace {

Tensor integer_input(const Node& node, int i) {
  if (!is_integer(node.input(i).type()))
    unsupported("input ", i, " is ", node.input(i).type(), ", not an integer type");
  return node.input(i);
}

Tensor fitted(const Tensor& parameter, const Tensor& operand, int64_t summed_axis, std::string_view line) {
  if (parameter.size() == 1) return parameter.reshaped({});
  require(parameter.dim(summed_axis) == 1 && broadcast_shapes(parameter.shape(), operand.shape()) == operand.shape(),
          "a scale or zero point of shape ", parameter.shape(), " must have one value, or one for each ", line,
          " of an operand of shape ", operand.shape());
  return parameter;
}

void mat_mul_integer(Node& node) {
  const Tensor a = integer_input(node, 0), b = integer_input(node, 1);
  const MatrixOperands operands(a, b);
  const Tensor product = operands.product(ElementType::kInt32, zero_point_or_zero(node, 2, a.type()),
                                          zero_point_or_zero(node, 3, b.type()));
  node.output(product.reshaped(operands.result_shape));
}

void qlinear_mat_mul(Node& node) {
  const MatrixOperands operands(node.input(0), node.input(3));
  const Tensor sums = operands.product(ElementType::kFloat64, node.input(2), node.input(5));
  const Tensor factor = scale_factor(operands.per_row(node.input(1)), operands.per_column(node.input(4)),
                                     per_tensor(node.input(6), "y_scale"));
  node.output(
      requantize(node, sums, factor, per_tensor(node.input(7), "y_zero_point")).reshaped(operands.result_shape));
}

Tensor convolve_codes(const Node& node, ElementType type, const Tensor& x, const Tensor& x_zero, const Tensor& w,
                      const Tensor& w_zero, const Tensor* bias) {
  const ConvGeometry geometry = conv_geometry(node, x, w, bias);
  return convolve(Tensor(type, geometry.shape), centred(x, per_tensor(x_zero, "x_zero_point")),
                  centred(w, per_channel(w_zero, "w_zero_point", w.dim(0), w.rank() - 1)), bias, geometry.window,
                  geometry.groups);
}

void conv_integer(Node& node) {
  const Tensor x = integer_input(node, 0), w = integer_input(node, 1);
  node.output(convolve_codes(node, ElementType::kInt32, x, zero_point_or_zero(node, 2, x.type()), w,
                             zero_point_or_zero(node, 3, w.type()), nullptr));
}

void qlinear_conv(Node& node) {
  const bool channels_last = node.flag("channels_last");
  const Tensor x = channels_last ? to_channels_first(node.input(0)) : node.input(0);
  const Tensor& w = node.input(3);
  const Tensor sums = convolve_codes(node, ElementType::kFloat64, x, node.input(2), w, node.input(5),
                                     node.has_input(8) ? &node.input(8) : nullptr);
  const Tensor factor =
      scale_factor(per_tensor(node.input(1), "x_scale"), per_channel(node.input(4), "w_scale", w.dim(0), w.rank() - 2),
                   per_tensor(node.input(6), "y_scale"));
  const Tensor y = requantize(node, sums, factor, per_tensor(node.input(7), "y_zero_point"));
  node.output(channels_last ? to_channels_last(y) : y);
}

const Family kQuantizedProducts("quantized products", [](Registry& registry) {
  registry.add("MatMulInteger", 10, mat_mul_integer);
  registry.add("QLinearMatMul", 10, qlinear_mat_mul);
  registry.add("ConvInteger", 10, conv_integer);
  registry.add("QLinearConv", 10, qlinear_conv);
  registry.add("com.microsoft.QLinearConv", 1, qlinear_conv);
  registry.declare({"MatMulInteger", "ConvInteger"}, {.weights = {1, 2, 3}});
  registry.declare({"QLinearMatMul", "QLinearConv", "com.microsoft.QLinearConv"},
                   {.step = true, .quantizes = true, .weights = InputSet::from(1)});
});

}  // namespace

Tensor centred(const Tensor& codes, const Tensor& zero_point) {
  if (info(codes.type()).bits > 8) unsupported("cannot multiply quantized elements of type ", codes.type());
  const ElementType wide = is_floating(codes.type()) ? ElementType::kFloat64 : ElementType::kInt16;
  return map<double, double, double>(Tensor(wide, codes.shape()), std::minus(), codes, zero_point);
}

Tensor scale_factor(const Tensor& left, const Tensor& right, const Tensor& output) {
  const ElementType type = output.type() == ElementType::kFloat64 ? output.type() : ElementType::kFloat32;
  const Shape shape = broadcast_shapes(left.shape(), right.shape());
  const Tensor product =
      map<double, double, double>(Tensor(type, shape), std::multiplies(), rounded(left), rounded(right));
  return map<double, double, double>(Tensor(type, shape), std::divides(), product, rounded(output));
}

Tensor MatrixOperands::per_row(const Tensor& parameter) const {
  return fitted(parameter.rank() == 1 ? parameter.reshaped({parameter.size(), 1}) : parameter, left, -1, "row");
}

Tensor MatrixOperands::per_column(const Tensor& parameter) const {
  return fitted(parameter.rank() == 1 ? parameter.reshaped({1, parameter.size()}) : parameter, right, -2, "column");
}

Tensor MatrixOperands::product(ElementType type, const Tensor& left_zero, const Tensor& right_zero) const {
  return matmul(Tensor(type, product_shape), centred(left, per_row(left_zero)), centred(right, per_column(right_zero)));
}

Tensor QuantizedProduct::operator()() const {
  const Tensor sums = matmul(Tensor(ElementType::kFloat64, matmul_shape(left.shape(), right.shape())), left, right);
  return map<double, double, double>(Tensor::like(sums, sums.shape()), std::multiplies(), sums, factor)
      .reshaped(result_shape);
}

QuantizedProduct integer_product(const Tensor& left, const Quantization& of_left, const Tensor& right,
                                 const Quantization& of_right) {
  const MatrixOperands operands(left, right);
  const Tensor rows = operands.per_row(of_left.scale), columns = operands.per_column(of_right.scale);
  const Tensor factor(ElementType::kFloat64, broadcast_shapes(rows.shape(), columns.shape()));
  return {centred(operands.left, operands.per_row(of_left.zero_point)),
          centred(operands.right, operands.per_column(of_right.zero_point)),
          map<double, double, double>(factor, std::multiplies(), rows, columns), operands.result_shape};
}

}  // namespace assay
