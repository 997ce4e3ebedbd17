#include "reference_ops/quantization/qlinear_operators.h"

#include <cmath>
#include <map>

#include "reference_ops/convolution/channels_last.h"
#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/stages.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/pooling/average_pool.h"
#include "reference_ops/pooling/planes.h"
#include "reference_ops/primitives/convert.h"

// An operand is three inputs in a row: its codes, its scale and its zero point.
namespace assay {
namespace {

constexpr ElementType kReal = ElementType::kFloat32;
constexpr int kInputsPerOperand = 3;

Quantization read_parameters(const Node& node, int scale_input, ElementType type) {
  const Tensor zero_point = zero_point_or_zero(node, scale_input + 1, type);
  require(is_integer(type) && zero_point.type() == type, "input ", scale_input + 1,
          " must have the type of the quantized tensor, ", type);
  require(is_floating(node.input(scale_input).type()), "input ", scale_input,
          " is a scale, and must have a floating-point type");
  return {rounded(per_tensor(node.input(scale_input), "scale")), per_tensor(zero_point, "zero_point")};
}

Tensor real_operand(const Node& node, int first) {
  const Tensor& codes = node.input(first);
  return dequantize(Tensor(kReal, codes.shape()), codes, read_parameters(node, first + 1, codes.type()));
}

// The widest distance between two values of an operand. Backends scale codes and zero points apart.
double range_of(const Node& node, int first) { return 256 * std::fabs(element<double>(node.input(first + 1))); }

Quantization output_parameters(const Node& node, int scale_input) {
  return read_parameters(node, scale_input, node.input(0).type());
}

Tensor run_standard(const Node& node, std::string op, int version, const std::vector<Tensor>& operands) {
  Stage stage = {std::move(op), version, node.spec().attributes};
  for (const Tensor& operand : operands) stage.operands.push_back({operand});
  return run_stages(node, {stage});
}

RealResult add(const Node& node) {
  return {run_standard(node, "Add", 14, {real_operand(node, 0), real_operand(node, 3)}), output_parameters(node, 6),
          range_of(node, 0) + range_of(node, 3)};
}

RealResult mul(const Node& node) {
  return {run_standard(node, "Mul", 14, {real_operand(node, 0), real_operand(node, 3)}), output_parameters(node, 6)};
}

RealResult leaky_relu(const Node& node) {
  return {run_standard(node, "LeakyRelu", 16, {real_operand(node, 0)}), output_parameters(node, 3), range_of(node, 0)};
}

RealResult sigmoid(const Node& node) {
  return {run_standard(node, "Sigmoid", 13, {real_operand(node, 0)}), output_parameters(node, 3), 1};
}

RealResult softmax(const Node& node) {
  const bool flattens = node.integer("opset") < 13;
  const Tensor x = real_operand(node, 0);
  const int64_t axis = normalize_axis(node.integer("axis"), x.rank());
  const double terms = flattens ? element_count(x.shape(), axis, x.rank()) : x.dim(axis);
  return {run_standard(node, "Softmax", flattens ? 11 : 13, {x}), output_parameters(node, 3), 0,
          terms + 2 * range_of(node, 0)};
}

// With `count_include_pad`, onnxruntime counts what `ceil_mode` lets hang over the padding, and AveragePool does not.
Tensor windowed_average(const Node& node, const Tensor& x) {
  if (node.has("dilations")) node.deviation("the operator has no attribute 'dilations'; it is read as AveragePool's");
  const Window window = read_pool_window(node, x);
  Ints begins, ends;
  bool overhangs = false;
  for (const Window::Axis& axis : window.axes) {
    const int64_t reach = (axis.output - 1) * axis.stride + extent(axis) - axis.pad_begin - axis.input;
    overhangs |= axis.output > 0 && reach > axis.pad_end;
    begins.push_back(axis.pad_begin);
    ends.push_back(std::max<int64_t>(reach, 0));
  }
  if (!overhangs || !node.flag("count_include_pad") ||
      node.reading(2, "with 'ceil_mode', a window that extends past the padding is divided by the full kernel size") ==
          1) {
    return average_pool(node, x);
  }
  Stage padded = {"AveragePool", 22, node.spec().attributes, {{x}}};
  return run_stages(node, {padded.set("pads", joined(begins, ends)).set("ceil_mode", int64_t{0})});
}

template <Tensor (*kPool)(const Node&, const Tensor&)>
RealResult pool(const Node& node) {
  const bool channels_last = node.flag("channels_last");
  const Tensor x = channels_last ? to_channels_first(real_operand(node, 0)) : real_operand(node, 0);
  const double terms = element_count(node.integers_or("kernel_shape", spatial_shape(x)));
  const Tensor y = kPool(node, x);
  return {channels_last ? to_channels_last(y) : y, output_parameters(node, 3),
          range_of(node, 0) * (1 + std::sqrt(terms) / 4), terms};
}

RealResult concat(const Node& node) {
  constexpr int kFirstOperand = 2;
  require(node.input_count() > kFirstOperand && (node.input_count() - kFirstOperand) % kInputsPerOperand == 0,
          "each operand must come with a scale and a zero point");
  RealResult result = {.to = read_parameters(node, 0, node.input(1).type())};
  std::vector<Tensor> parts;
  for (int first = kFirstOperand; first < node.input_count(); first += kInputsPerOperand) {
    parts.push_back(real_operand(node, first));
    result.cancelling = std::max(result.cancelling, range_of(node, first));
  }
  result.values = concatenate(parts, node.integer("axis"));
  return result;
}

RealResult where(const Node& node) {
  return {run_standard(node, "Where", 16, {node.input(0), real_operand(node, 1), real_operand(node, 4)}),
          read_parameters(node, 7, node.input(1).type()), std::max(range_of(node, 1), range_of(node, 4))};
}

const std::map<std::string, RealResult (*)(const Node&), std::less<>>& operators() {
  static const std::map<std::string, RealResult (*)(const Node&), std::less<>> kOperators = {
      {"QLinearAdd", add},
      {"QLinearMul", mul},
      {"QLinearLeakyRelu", leaky_relu},
      {"QLinearSigmoid", sigmoid},
      {"QLinearSoftmax", softmax},
      {"QLinearAveragePool", pool<windowed_average>},
      {"QLinearGlobalAveragePool", pool<global_average_pool>},
      {"QLinearConcat", concat},
      {"QLinearWhere", where}};
  return kOperators;
}

void qlinear_operator(Node& node) {
  const RealResult result = real_result(node);
  node.output(quantize(node, converted(result.values, kReal), result.to, kReal));
}

const Family kQLinear("quantized vendor operators", [](Registry& registry) {
  for (const auto& [op, formula] : operators()) registry.add("com.microsoft." + op, 1, qlinear_operator);
  registry.declare({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"},
                   {.step = true, .quantizes = true, .weights = {1, 2, 4, 5, 6, 7}});
  registry.declare({"com.microsoft.QLinearLeakyRelu", "com.microsoft.QLinearSigmoid", "com.microsoft.QLinearSoftmax",
                    "com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool"},
                   {.step = true, .quantizes = true, .weights = InputSet::from(1)});
  registry.declare({"com.microsoft.QLinearConcat"}, {.step = true, .quantizes = true, .weights = {0, 1}});
  registry.declare({"com.microsoft.QLinearWhere"}, {.step = true, .quantizes = true, .weights = {2, 3, 5, 6, 7, 8}});
});

}  // namespace

RealResult real_result(const Node& node) { return operators().at(node.spec().op)(node); }

}  // namespace assay
