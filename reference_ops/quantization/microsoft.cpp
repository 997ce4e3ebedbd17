#include <algorithm>
#include <functional>

#include "reference_ops/core/traits.h"
#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/pooling/average_pool.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/quantization/linear.h"

// The quantized operators of the domain com.microsoft. Each gives what DequantizeLinear, the plain operator and
// QuantizeLinear give in turn. Their inputs are the codes, scale and zero point of each operand, and then the scale
// and zero point of the result.
namespace assay {
namespace {

constexpr ElementType kReal = ElementType::kFloat32;
constexpr int kInputsPerOperand = 3;

Quantization read_parameters(const Node& node, int scale_input) {
  const ElementType type = node.input(0).type();
  const Tensor zero_point = zero_point_or_zero(node, scale_input + 1, type);
  return {rounded(per_tensor(node.input(scale_input), "scale")), per_tensor(zero_point, "zero_point")};
}

Tensor real_operand(const Node& node, int operand) {
  const int first = operand * kInputsPerOperand;
  const Tensor& codes = node.input(first);
  require(is_integer(codes.type()), "the operands must be integers");
  return dequantize(Tensor(kReal, codes.shape()), codes, read_parameters(node, first + 1));
}

void output_quantized(Node& node, int operands, const Tensor& real) {
  const int scale_input = operands * kInputsPerOperand;
  node.output(quantize(node, converted(real, kReal), read_parameters(node, scale_input), kReal));
}

template <class Operation>
void binary(Node& node) {
  const Tensor a = real_operand(node, 0), b = real_operand(node, 1);
  output_quantized(
      node, 2, map<double, double, double>(Tensor(kReal, broadcast_shapes(a.shape(), b.shape())), Operation(), a, b));
}

void leaky_relu(Node& node) {
  const Tensor x = real_operand(node, 0);
  const auto formula = [alpha = node.real("alpha")](double value) { return formulas::leaky_relu(value, alpha); };
  output_quantized(node, 1, map<double, double>(Tensor(kReal, x.shape()), formula, x));
}

void sigmoid(Node& node) {
  const Tensor x = real_operand(node, 0);
  const auto formula = [](size_t count, double* out, const double* in) {
    formulas::sigmoid({in, count}, {out, count});
  };
  output_quantized(node, 1, map_blocks<double, double>(Tensor(kReal, x.shape()), formula, x));
}

template <Tensor (*kPool)(const Node&, const Tensor&)>
void pool(Node& node) {
  const Tensor x = real_operand(node, 0);
  require(x.rank() >= 3, "shape ", x.shape(), " has no spatial axis");
  Ints channels_first = count_up(x.rank()), channels_back = channels_first;
  if (node.flag("channels_last")) {
    std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
    std::rotate(channels_back.begin() + 1, channels_back.begin() + 2, channels_back.end());
  }
  output_quantized(node, 1, transpose(kPool(node, transpose(x, channels_first)), channels_back));
}

const Family kMicrosoft("quantized vendor operators", [](Registry& registry) {
  registry.add("com.microsoft.QLinearAdd", 1, binary<std::plus<>>);
  registry.add("com.microsoft.QLinearMul", 1, binary<std::multiplies<>>);
  registry.add("com.microsoft.QLinearLeakyRelu", 1, leaky_relu);
  registry.add("com.microsoft.QLinearSigmoid", 1, sigmoid);
  registry.add("com.microsoft.QLinearAveragePool", 1, pool<average_pool>);
  registry.add("com.microsoft.QLinearGlobalAveragePool", 1, pool<global_average_pool>);
  registry.declare({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"},
                   {.step = true, .quantizes = true, .weights = {1, 2, 4, 5, 6, 7}});
  registry.declare({"com.microsoft.QLinearLeakyRelu", "com.microsoft.QLinearSigmoid",
                    "com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool"},
                   {.step = true, .quantizes = true, .weights = InputSet::from(1)});
});

}  // namespace
}  // namespace assay
