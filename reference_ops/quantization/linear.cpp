#include "reference_ops/quantization/linear.h"

#include <array>
#include <atomic>
#include <cmath>
#include <functional>

#include "reference_ops/base/memory.h"
#include "reference_ops/conversion/cast.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// `measure(x, scale)`, rounded to `precision`, says how many steps a value is from zero.
template <class Measure>
Tensor nearest_codes(const Node& node, const Tensor& x, const Quantization& to, ElementType precision,
                     Measure measure) {
  const ElementType type = to.zero_point.type();
  const bool integral = is_integer(type);
  if (info(type).bits > 32 || type == ElementType::kFloat8E8M0 || !(integral || is_floating(type))) {
    unsupported("cannot quantize to ", type);
  }
  const double lowest = integral ? static_cast<double>(lowest_integer(type)) : 0;
  const double largest = integral ? static_cast<double>(largest_integer(type)) : 0;
  const Saturation saturation(node, type);
  std::atomic<bool> met_nan = false;
  const auto formula = [&]<class Code>(int64_t count, Code* __restrict codes, const double* in, const double* scale,
                                       const double* zero) {
    alignas(64) std::array<double, kMapBlock> steps;
    if (precision == ElementType::kFloat32) {
      for (int64_t i = 0; i < count; ++i) steps[i] = static_cast<float>(measure(in[i], scale[i]));
    } else {
      for (int64_t i = 0; i < count; ++i) steps[i] = measure(in[i], scale[i]);
      round_to(precision, std::span(steps.data(), count));
    }
    const double low = lowest, high = largest;
    const Saturation saturate = saturation;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; ++i) {
      nans += std::isnan(steps[i]) ? 1 : 0;
      if constexpr (std::is_integral_v<Code>) {
        const double code = std::nearbyint(std::isnan(steps[i]) ? 0 : steps[i]) + zero[i];
        const double raised = code > low ? code : low;
        codes[i] = static_cast<Code>(raised < high ? raised : high);
      } else {
        codes[i] = saturate(steps[i] + zero[i]);
      }
    }
    if (nans > 0) met_nan = true;
  };
  Tensor codes(type, x.shape());
  if (integral) {
    map_blocks<int64_t, double, double, double>(codes, formula, x, to.scale, to.zero_point);
  } else {
    map_blocks<double, double, double, double>(codes, formula, x, to.scale, to.zero_point);
  }
  if (met_nan && integral) node.unspecified("NaN is quantized to the zero point");
  if (met_nan && !integral) note_lost_nan(node, type);
  return codes;
}

}  // namespace

Tensor zero_point_or_zero(const Node& node, int i, ElementType type) {
  // Adding minus zero changes nothing, not even the sign of a zero.
  return node.has_input(i) ? node.input(i) : make_scalar(type, -0.0);
}

Tensor per_tensor(const Tensor& parameter, std::string_view name) {
  require(parameter.size() == 1, "input '", name, "' must be a scalar, not of shape ", parameter.shape());
  return parameter.reshaped({});
}

Tensor per_channel(const Tensor& parameter, std::string_view name, int64_t channels, int64_t later_axes) {
  if (parameter.size() == 1) return parameter.reshaped({});
  require(parameter.shape() == Shape{channels}, "input '", name, "' must be a scalar or of shape [", channels,
          "], not ", parameter.shape());
  return parameter.reshaped(joined({channels}, Shape(later_axes, 1)));
}

Tensor repeated_in_blocks(const Tensor& parameter, int64_t axis, int64_t block_size, int64_t length) {
  Shape shape = parameter.shape();
  shape[axis] = length;
  if (element_count(shape) == 0) return Tensor::like(parameter, shape);
  check_memory(length, sizeof(int64_t));
  Ints blocks = count_up(length);
  for (int64_t& position : blocks) position /= block_size;
  return take(parameter, axis, blocks);
}

ElementType quotient_type(ElementType scale_type) {
  return is_floating(scale_type) && scale_type != ElementType::kFloat8E8M0 ? scale_type : ElementType::kFloat64;
}

Tensor quantize(const Node& node, const Tensor& x, const Quantization& to, ElementType precision) {
  return nearest_codes(node, rounded(x), {converted(rounded(to.scale), precision), to.zero_point}, precision,
                       std::divides());
}

Tensor requantize(const Node& node, const Tensor& sums, const Tensor& factor, const Tensor& zero_point) {
  return nearest_codes(node, sums, {factor, zero_point}, factor.type(), std::multiplies());
}

Tensor dequantize(Tensor result, const Tensor& codes, const Quantization& from) {
  if (info(codes.type()).bits > 32) unsupported("cannot dequantize ", codes.type());
  // A zero point of either zero is subtracted as plus zero, which keeps the sign of a zero code.
  const auto formula = [](double code, double scale, double zero) { return (code - (zero + 0.0)) * scale; };
  return map<double, double, double, double>(std::move(result), formula, codes, from.scale, from.zero_point);
}

}  // namespace assay
