#include <algorithm>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/fold.h"
#include "reference_ops/quantization/linear.h"

namespace assay {
namespace {

// A scale or zero point, per tensor, per axis or per block, in a shape that broadcasts to that of `x`.
Tensor spread(const Node& node, const Tensor& parameter, const Tensor& x) {
  const int64_t block = node.integer_or("block_size", 0);
  require(block >= 0, "attribute 'block_size' is negative");
  if (parameter.size() == 1 && (block == 0 || parameter.rank() != x.rank())) {
    if (parameter.rank() > 1)
      node.deviation(
          text("a per-tensor scale or zero point has shape ", parameter.shape(), ", but should be a scalar"));
    return parameter.reshaped({});
  }
  if (!node.has("axis")) node.deviation("a per-axis scale needs the attribute 'axis'; axis 1 is assumed");
  const int64_t axis = normalize_axis(node.integer_or("axis", 1), x.rank());
  if (block == 0) {
    require(parameter.shape() == Shape{x.dim(axis)}, "a scale or zero point of shape ", parameter.shape(),
            " does not fit axis ", axis, " of ", x.shape());
    return parameter.reshaped(joined(parameter.shape(), Shape(x.rank() - axis - 1, 1)));
  }
  Shape blocked = x.shape();
  blocked[axis] = ceil_divide(x.dim(axis), block);
  require(parameter.shape() == blocked, "blocks of ", block, " need a scale and zero point of shape ", blocked,
          ", not ", parameter.shape());
  return repeated_in_blocks(parameter, axis, block, x.dim(axis));
}

Quantization read_quantization(const Node& node, ElementType code_type) {
  const Tensor& x = node.input(0);
  const Tensor& scale = node.input(1);
  const Tensor zero_point = zero_point_or_zero(node, 2, code_type);
  if (node.has_input(2) && zero_point.size() != scale.size()) {
    node.deviation("the scale and the zero point have different shapes");
  }
  return {spread(node, scale, x), spread(node, zero_point, x)};
}

void quantize_linear(Node& node) {
  const ElementType to =
      type_attribute(node, "output_dtype", node.has_input(2) ? node.input(2).type() : ElementType::kUint8);
  require(!node.has_input(2) || node.input(2).type() == to,
          "attribute 'output_dtype' contradicts the zero point's type");
  const ElementType precision = type_attribute(node, "precision", quotient_type(node.input(1).type()));
  require(quotient_type(precision) == precision, "attribute 'precision' is ", precision,
          ", but must be a floating-point type other than float8e8m0");
  node.output(quantize(node, node.input(0), read_quantization(node, to), precision));
}

void dequantize_linear(Node& node) {
  const Tensor& x = node.input(0);
  const ElementType to = type_attribute(node, "output_dtype", node.input(1).type());
  require(quotient_type(to) == to, "the output cannot be ", to,
          "; attribute 'output_dtype' must name a floating-point type");
  node.output(dequantize(node.allocate(to, x.shape()), x, read_quantization(node, x.type())));
}

// The least and the greatest of the elements and zero; both NaN if any element is.
std::pair<double, double> range_with_zero(const Tensor& x) {
  const Ints axes = count_up(x.rank());
  return {std::min(fold<double>(x, axes, Fold::kMinimum)[0], 0.0),
          std::max(fold<double>(x, axes, Fold::kMaximum)[0], 0.0)};
}

void dynamic_quantize_linear(Node& node) {
  constexpr double kLargestCode = 255;
  constexpr ElementType kScaleType = ElementType::kFloat32;
  const Tensor x = rounded(node.input(0));
  const auto [low, high] = range_with_zero(x);
  // A range that overflows float32 still has a scale that does not.
  const double range = std::isinf(round_to(kScaleType, high - low)) ? high - low : round_to(kScaleType, high - low);
  const double scale = range == 0 ? 1 : round_to(kScaleType, range / kLargestCode);
  if (x.size() == 0) node.unspecified("an empty input gets the scale 1, like an input of zeros");
  const double origin = round_to(kScaleType, -low / scale);
  if (scale == 0 || !std::isfinite(scale)) {
    node.unspecified("the scale is zero or not finite; a quantized value or zero point that would be NaN is 0");
  }
  const double zero_point = std::isnan(origin) ? 0 : std::nearbyint(std::clamp(origin, 0.0, kLargestCode));
  const Quantization to{make_scalar(kScaleType, scale), make_scalar(ElementType::kUint8, zero_point)};
  node.output(0, quantize(node, x, to, kScaleType));
  node.output(1, to.scale);
  node.output(2, to.zero_point);
}

const Family kQuantize("quantization", [](Registry& registry) {
  registry.add("QuantizeLinear", 10, quantize_linear);
  registry.add("DequantizeLinear", 10, dequantize_linear);
  registry.add("com.microsoft.QuantizeLinear", 1, quantize_linear);
  registry.add("com.microsoft.DequantizeLinear", 1, dequantize_linear);
  registry.add("DynamicQuantizeLinear", 11, dynamic_quantize_linear);
  registry.declare({"QuantizeLinear", "com.microsoft.QuantizeLinear"},
                   {.step = true, .quantizes = true, .weights = {1, 2}});
  registry.declare({"DequantizeLinear", "com.microsoft.DequantizeLinear"}, {.dequantizes = true, .weights = {1, 2}});
  registry.declare({"DynamicQuantizeLinear"}, {.step = true, .quantizes = true});
});

}  // namespace
}  // namespace assay
