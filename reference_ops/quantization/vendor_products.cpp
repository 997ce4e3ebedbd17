#include "reference_ops/quantization/vendor_products.h"

#include <functional>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/quantization/dynamic.h"

// The quantized matrix products of com.microsoft.
namespace assay {
namespace {

using enum ElementType;

Quantization parameters_of(const Node& node, int codes, int scale, int zero_point) {
  return {node.input(scale), zero_point_or_zero(node, zero_point, node.input(codes).type())};
}

void output_with_bias(Node& node, ElementType type, const QuantizedProduct& product, int bias_input) {
  const Tensor y = product();
  const Tensor bias = node.has_input(bias_input) ? node.input(bias_input) : make_scalar(type, -0.0);
  const int64_t columns = product.right.dim(-1);
  require(bias.size() == 1 || (bias.size() == columns && bias.dim(-1) == columns), "a bias of shape ", bias.shape(),
          " does not fit ", columns, " columns");
  node.output(map<double, double, double>(node.allocate(type, y.shape()), std::plus(), y,
                                          bias.reshaped(bias.size() == 1 ? Shape{} : Shape{columns})));
}

// onnxruntime's optimizer may give the scales in the wrong order, and its kernel tells so by their shapes.
bool has_swapped_scales(const Node& node, const MatrixOperands& operands) {
  const Tensor &first = node.input(2), &second = node.input(3);
  if (first.size() == 1) return second.size() > 1 && second.rank() > 1 && second.dim(-2) != 1;
  if (first.rank() > 1) return first.dim(-1) != 1;
  const bool fits_b = first.size() == operands.right.dim(-1) && (second.size() == 1 || second.rank() > 1) &&
                      (!node.has_input(4) || node.input(4).size() == 1);
  if (!fits_b || first.size() != operands.left.dim(-1)) return fits_b;
  return node.reading(2, "'a_scale' is a vector that fits both A and B; it is applied to the columns of B") == 0;
}

void mat_mul_integer_to_float(Node& node) {
  output_with_bias(node, node.input(2).type(), mat_mul_integer_to_float_product(node), 6);
}

void dynamic_quantize_mat_mul(Node& node) {
  output_with_bias(node, node.input(0).type(), dynamic_quantize_mat_mul_product(node), 4);
}

bool has_quantized_output(const Node& node) { return node.has_input(8); }

void q_gemm(Node& node) {
  const auto matrix = [&](int i, std::string_view flag) {
    require(node.input(i).rank() == 2, "an operand of shape ", node.input(i).shape(), " is not a matrix");
    return node.flag(flag) ? transpose(node.input(i), {1, 0}) : node.input(i);
  };
  const MatrixOperands operands(matrix(0, "transA"), matrix(3, "transB"));
  const Quantization a = parameters_of(node, 0, 1, 2), b = parameters_of(node, 3, 4, 5);
  Tensor sums = operands.product(kFloat64, per_tensor(a.zero_point, "a_zero_point"), b.zero_point);
  if (node.has_input(6))
    sums = map<double, double, double>(Tensor::like(sums, sums.shape()), std::plus(), sums, node.input(6));

  if (node.has_input(7) != node.has_input(8)) {
    node.deviation("only one of 'y_scale' and 'y_zero_point' is given; the output is quantized if it has a zero point");
  }
  const double left_scale = node.real("alpha") * element<double>(per_tensor(a.scale, "a_scale"));
  const Tensor y_scale = node.has_input(7) ? per_tensor(node.input(7), "y_scale") : make_scalar(kFloat32, 1.0);
  if (has_quantized_output(node)) {
    const Tensor factor = scale_factor(make_scalar(kFloat32, left_scale), operands.per_column(b.scale), y_scale);
    return node.output(requantize(node, sums, factor, per_tensor(node.input(8), "y_zero_point")));
  }
  const auto scaled = [by = left_scale / element<double>(y_scale)](double sum, double scale) {
    return sum * scale * by;
  };
  node.output(
      map<double, double, double>(node.allocate(kFloat32, sums.shape()), scaled, sums, operands.per_column(b.scale)));
}

const Family kVendorProducts("quantized products", [](Registry& registry) {
  registry.add("com.microsoft.QGemm", 1, q_gemm);
  registry.add("com.microsoft.MatMulIntegerToFloat", 1, mat_mul_integer_to_float);
  registry.add("com.microsoft.DynamicQuantizeMatMul", 1, dynamic_quantize_mat_mul);
  registry.declare({"com.microsoft.QGemm"},
                   {.step = has_quantized_output, .quantizes = true, .weights = InputSet::from(1)});
  registry.declare({"com.microsoft.MatMulIntegerToFloat"}, {.weights = {1, 3, 5, 6}});
  registry.declare({"com.microsoft.DynamicQuantizeMatMul"}, {.step = true, .weights = InputSet::from(1)});
});

}  // namespace

QuantizedProduct mat_mul_integer_to_float_product(const Node& node) {
  const Tensor &a = node.input(0), &b = node.input(1);
  Quantization of_a = parameters_of(node, 0, 2, 4), of_b = parameters_of(node, 1, 3, 5);
  if (has_swapped_scales(node, MatrixOperands(a, b))) {
    node.deviation("inputs 'a_scale' and 'b_scale' are swapped");
    std::swap(of_a.scale, of_b.scale);
  }
  // Here a list belongs to the columns of A, along which the sums run, so it must be applied before them.
  const auto is_list = [](const Tensor& parameter) { return parameter.rank() == 1 && parameter.size() != 1; };
  for (const Tensor& parameter : {of_a.scale, of_a.zero_point}) {
    require(!is_list(parameter) || parameter.size() == a.dim(-1), "a scale or zero point of shape ", parameter.shape(),
            " must have one value, or one for each column of an operand of shape ", a.shape());
  }
  const Tensor one = make_scalar(kFloat64, 1.0), zero = make_scalar(kFloat64, 0.0);
  const Quantization before = {is_list(of_a.scale) ? std::exchange(of_a.scale, one) : one,
                               is_list(of_a.zero_point) ? std::exchange(of_a.zero_point, zero) : zero};
  QuantizedProduct product = integer_product(a, of_a, b, of_b);
  if (is_list(before.scale) || is_list(before.zero_point)) {
    product.left = dequantize(Tensor(kFloat64, product.left.shape()), product.left, before);
  }
  return product;
}

QuantizedProduct dynamic_quantize_mat_mul_product(const Node& node) {
  const DynamicCodes a = quantize_dynamically(node.input(0));
  if (!a.is_finite()) node.unspecified(kNonFiniteRange);
  return integer_product(a.codes, a.quantization, node.input(1), parameters_of(node, 1, 2, 3));
}

}  // namespace assay
