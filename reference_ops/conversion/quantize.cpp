#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/conversion/cast.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copy.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// A scale or zero point, per tensor, per axis or per block, in a shape that broadcasts to that of `x`.
Tensor spread(const Node& node, const Tensor& parameter, const Tensor& x) {
  const int64_t block = node.integer_or("block_size", 0);
  require(block >= 0, "attribute 'block_size' is negative");
  if (parameter.size() == 1 && (block == 0 || parameter.rank() != x.rank())) return parameter.reshaped({});
  if (!node.has("axis")) node.deviation("this version has no per-axis parameters; axis 1 is assumed");
  const int64_t axis = normalize_axis(node.integer_or("axis", 1), x.rank());
  if (block == 0) {
    require(parameter.shape() == Shape{x.dim(axis)}, "a parameter of shape ", parameter.shape(), " does not fit axis ",
            axis, " of ", x.shape());
    return parameter.reshaped(joined(parameter.shape(), Shape(x.rank() - axis - 1, 1)));
  }
  Shape blocked = x.shape();
  blocked[axis] = ceil_divide(x.dim(axis), block);
  require(parameter.shape() == blocked, "blocks of ", block, " need parameters of shape ", blocked, ", not ",
          parameter.shape());
  Ints blocks = count_up(x.size() > 0 ? x.dim(axis) : 0);
  for (int64_t& position : blocks) position /= block;
  return x.size() > 0 ? take(parameter, axis, blocks) : Tensor::like(parameter, x.shape());
}

Tensor zero_point_of(const Node& node, const Tensor& x) {
  return node.has_input(2) ? spread(node, node.input(2), x) : make_scalar(ElementType::kFloat64, -0.0);
}

ElementType type_attribute(const Node& node, std::string_view name, ElementType fallback) {
  return node.flag(name) ? element_type_from_number(node.integer(name)) : fallback;
}

void quantize_linear(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& scale = node.input(1);
  const ElementType to =
      type_attribute(node, "output_dtype", node.has_input(2) ? node.input(2).type() : ElementType::kUint8);
  require(!node.has_input(2) || node.input(2).type() == to,
          "attribute 'output_dtype' contradicts the zero point's type");
  // The quotient feeds a step, so it is rounded as the scale's type would round it. An integer or a bare exponent
  // cannot hold one.
  const bool holds_quotients = is_floating(scale.type()) && scale.type() != ElementType::kFloat8E8M0;
  const ElementType precision =
      type_attribute(node, "precision", holds_quotients ? scale.type() : ElementType::kFloat64);
  require(is_floating(precision), "attribute 'precision' is ", precision, ", not a floating type");

  const bool integral = is_integer(to);
  const double low = integral ? static_cast<double>(lowest_integer(to)) : 0;
  const double high = integral ? static_cast<double>(largest_integer(to)) : 0;
  const Saturation saturate(node, to);
  std::atomic<bool> met_nan = false;
  const auto quantize = [&](int64_t count, double* y, const double* in, const double* scales, const double* zero) {
    int64_t nans = 0;
    for (int64_t i = 0; i < count; ++i) y[i] = in[i] / scales[i];
    round_to(precision, std::span(y, count));
    if (integral) {
      for (int64_t i = 0; i < count; ++i) {
        nans += std::isnan(y[i]) ? 1 : 0;
        y[i] = std::clamp((std::isnan(y[i]) ? 0 : std::nearbyint(y[i])) + zero[i], low, high);
      }
    } else {
      for (int64_t i = 0; i < count; ++i) y[i] = saturate(y[i] + zero[i]);
    }
    if (nans > 0) met_nan = true;
  };
  const Tensor divisor = spread(node, converted(rounded(scale), precision), x);
  node.output(map_blocks<double, double, double, double>(Tensor(to, x.shape()), quantize, rounded(x), divisor,
                                                         zero_point_of(node, x)));
  if (met_nan) node.unspecified("NaN is quantized to the zero point");
}

const Family kQuantize("quantization", [](Registry& registry) { registry.add("QuantizeLinear", 10, quantize_linear); });

}  // namespace
}  // namespace assay
