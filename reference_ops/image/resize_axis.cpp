#include "reference_ops/image/resize_axis.h"

#include "reference_ops/base/memory.h"
#include "reference_ops/interpolation/interpolation.h"

namespace assay {
namespace {

using Mode = ResizeRule::Mode;
using Transform = ResizeRule::Transform;
using Nearest = ResizeRule::Nearest;

double nearest_position(Nearest nearest, const ResizeAxis& axis, double x) {
  if (nearest == Nearest::kPreferFloor) return std::ceil(x - 0.5);
  if (nearest == Nearest::kPreferCeil) return std::floor(x + 0.5);
  const bool shrinks = axis.scale_numerator < axis.scale_denominator;
  return nearest == Nearest::kCeil || (nearest == Nearest::kTowardsTheFinerGrid && shrinks) ? std::ceil(x)
                                                                                            : std::floor(x);
}

}  // namespace

double source_coordinate(const ResizeRule& rule, const ResizeAxis& axis, int64_t position) {
  // Picking the nearest element is a step. Far out, float32 would lose the halves that the step looks at.
  const auto stepped = [&](double value) {
    return rule.mode == Mode::kNearest && std::fabs(value) < 0x1p22 ? step_rounded(axis.step_type, value) : value;
  };
  const auto unscaled = [&](double x) { return stepped(x * axis.scale_denominator / axis.scale_numerator); };
  const double x = position;
  const double last = axis.input - 1.0;
  const double steps = axis.output - 1.0;
  switch (rule.transform) {
    case Transform::kHalfPixel:
      return unscaled(x + 0.5) - 0.5;
    case Transform::kHalfPixelSymmetric:
      return 0.5 * last + unscaled(x - 0.5 * steps);
    case Transform::kPytorchHalfPixel:
      return steps > 0 ? unscaled(x + 0.5) - 0.5 : 0;
    case Transform::kAlignCorners:
      return steps > 0 ? x * last / steps : 0;
    case Transform::kAsymmetric:
      return unscaled(x);
    case Transform::kHalfPixelForNearest:
      return unscaled(x + 0.5);
    case Transform::kCrop:
      // Dividing last keeps the region's ends, and every whole coordinate of an uncropped axis, exact.
      return stepped(steps > 0 ? (axis.start * (steps - x) + axis.end * x) * last / steps
                               : 0.5 * (axis.start + axis.end) * last);
  }
  return 0;
}

WeightedSums resize_sums(const ResizeRule& rule, const ResizeAxis& axis) {
  const double squeeze = rule.antialias ? std::min(1.0, axis.scale_numerator / axis.scale_denominator) : 1;
  const double reach = (rule.mode == Mode::kCubic ? 2 : 1) / squeeze;
  check_memory(axis.output, 16 * static_cast<int64_t>(std::min(2 * reach + 1, 0x1p50)));
  const double last = axis.input - 1.0;
  const auto inside = [last](double position) { return static_cast<int64_t>(std::clamp(position, 0.0, last)); };

  WeightedSums sums;
  std::vector<WeightedSums::Term> terms;
  const auto filter = [&](double x) {
    double total = 0;
    for (auto at = static_cast<int64_t>(std::ceil(x - reach)); at <= x + reach; ++at) {
      if (rule.exclude_outside && inside(at) != at) continue;
      const double distance = std::fabs(at - x) * squeeze;
      const double weight =
          rule.mode == Mode::kCubic ? cubic_weight(distance, rule.cubic_coefficient) : linear_weight(distance);
      WeightedSums::collect(terms, {inside(at), weight});
      total += weight;
    }
    if (!rule.antialias && !rule.exclude_outside) return;
    for (WeightedSums::Term& term : terms) term.weight /= total;
  };
  for (int64_t p = 0; p < axis.output; ++p) {
    const double x = source_coordinate(rule, axis, p);
    const bool is_outside = rule.transform == Transform::kCrop && !(x >= 0 && step_rounded(axis.step_type, x) <= last);
    terms.clear();
    if (!is_outside && rule.mode == Mode::kNearest)
      terms.push_back({inside(nearest_position(rule.nearest, axis, x)), 1});
    if (!is_outside && rule.mode != Mode::kNearest) filter(x);
    sums.append(terms);
  }
  return sums;
}

}  // namespace assay
