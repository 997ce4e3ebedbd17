#include "reference_ops/image/resize_axis.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/core/memory.h"

namespace assay {
namespace {

using Mode = ResizeRule::Mode;
using Transform = ResizeRule::Transform;
using Nearest = ResizeRule::Nearest;

double source_coordinate(const ResizeRule& rule, const ResizeAxis& axis, int64_t position) {
  // Picking the nearest element is a step, so a quotient by a float32 scale is rounded as float32 would round it.
  const auto step_rounded = [&](double value) {
    return rule.mode == Mode::kNearest && axis.scale_is_given && std::fabs(value) < 0x1p22 ? static_cast<float>(value)
                                                                                           : value;
  };
  const auto unscaled = [&](double x) { return step_rounded(x * axis.scale_denominator / axis.scale_numerator); };
  const double x = position;
  const double last = axis.input - 1.0;
  const double exact_length = axis.input * axis.scale_numerator / axis.scale_denominator;
  switch (rule.transform) {
    case Transform::kHalfPixel:
      return unscaled(x + 0.5) - 0.5;
    case Transform::kHalfPixelSymmetric:
      return 0.5 * last + unscaled(x + 0.5 - 0.5 * axis.output);
    case Transform::kPytorchHalfPixel:
      return axis.output > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case Transform::kAlignCorners:
      // Against the text, the official data for linear and cubic divides by the length before it is rounded down.
      return axis.output > 1 ? x * last / ((rule.mode == Mode::kNearest ? axis.output : exact_length) - 1) : 0;
    case Transform::kAsymmetric:
      return unscaled(x);
    case Transform::kHalfPixelForNearest:
      return unscaled(x + 0.5);
    case Transform::kCrop:
      if (axis.output == 1) return 0.5 * (axis.start + axis.end) * last;
      return std::lerp(axis.start * last, axis.end * last, x / (axis.output - 1));
  }
  return 0;
}

double nearest_position(Nearest nearest, const ResizeAxis& axis, double x) {
  if (nearest == Nearest::kPreferFloor) return std::ceil(x - 0.5);
  if (nearest == Nearest::kPreferCeil) return std::floor(x + 0.5);
  const bool shrinks = axis.scale_numerator < axis.scale_denominator;
  return nearest == Nearest::kCeil || (nearest == Nearest::kTowardsTheFinerGrid && shrinks) ? std::ceil(x)
                                                                                            : std::floor(x);
}

double filter_weight(const ResizeRule& rule, double distance) {
  if (rule.mode == Mode::kLinear) return std::max(0.0, 1 - distance);
  const double a = rule.cubic_coefficient;
  if (distance <= 1) return (distance - 1) * ((a + 2) * distance * distance - distance - 1);
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

}  // namespace

ResizeTaps resize_taps(const ResizeRule& rule, const ResizeAxis& axis) {
  const double squeeze = rule.antialias ? std::min(1.0, axis.scale_numerator / axis.scale_denominator) : 1;
  const double reach = (rule.mode == Mode::kCubic ? 2 : 1) / squeeze;
  check_memory(axis.output, 16 * static_cast<int64_t>(std::min(2 * reach + 1, 0x1p50)));
  const auto inside = [&](double position) {
    return static_cast<int64_t>(std::clamp(position, 0.0, axis.input - 1.0));
  };

  ResizeTaps taps;
  for (int64_t p = 0; p < axis.output; ++p, taps.firsts.push_back(std::ssize(taps.sources))) {
    const double x = source_coordinate(rule, axis, p);
    if (rule.transform == Transform::kCrop && !(x >= 0 && x <= axis.input - 1)) continue;
    if (rule.mode == Mode::kNearest) {
      taps.sources.push_back(inside(nearest_position(rule.nearest, axis, x)));
      taps.weights.push_back(1);
      continue;
    }
    double total = 0;
    for (auto at = static_cast<int64_t>(std::ceil(x - reach)); at <= x + reach; ++at) {
      const double weight = filter_weight(rule, std::fabs(at - x) * squeeze);
      // A term of weight zero is left out, so that an infinite neighbour does not turn it into NaN.
      if (weight == 0 || (rule.exclude_outside && inside(at) != at)) continue;
      taps.sources.push_back(inside(at));
      taps.weights.push_back(weight);
      total += weight;
    }
    if (!rule.antialias && !rule.exclude_outside) continue;
    for (size_t i = taps.firsts.back(); i < taps.weights.size(); ++i) taps.weights[i] /= total;
  }
  return taps;
}

}  // namespace assay
