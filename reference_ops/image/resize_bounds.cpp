#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/image/resize_plan.h"
#include "reference_ops/interpolation/interpolation_error.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Mode = ResizeRule::Mode;
using Nearest = ResizeRule::Nearest;
using Transform = ResizeRule::Transform;

// How far an honest coordinate may lie from ours. 0 where its arithmetic is exact.
double coordinate_error(ErrorBudget& budget, const ResizeRule& rule, const ResizeAxis& axis) {
  const double scale = axis.scale_numerator / axis.scale_denominator;
  const bool is_whole = axis.start == 0 && axis.end == 1;
  int exponent = 0;
  const bool is_exact = scale == 1 || (rule.divides_by_scale() && std::frexp(scale, &exponent) == 0.5);
  // Picking with a whole scale repeats each element.
  const bool repeats =
      rule.mode == Mode::kNearest && rule.transform == Transform::kAsymmetric && scale == std::floor(scale);
  if (is_whole && (is_exact || repeats) && axis.input * scale == axis.output) return 0;

  const double unit = axis.step_type == ElementType::kFloat64 ? budget.unit() : 0x1p-24;
  double error = 6 * unit * (axis.input + 1) * (std::fabs(axis.start) + std::fabs(axis.end));
  if (rule.transform == Transform::kCrop && budget.uncertainty(1)) {
    error += axis.input * std::ranges::max(*budget.uncertainty(1));
  }
  return error;
}

// Positions whose coordinate is within `error` of the edge of the input, or of where the nearest element changes.
// Those outside the input count too if the value that they get is open.
Array<double> open_positions(const ResizeRule& rule, const ResizeAxis& axis, double error, bool fill_is_open) {
  const bool steps_at_halves = rule.nearest == Nearest::kPreferFloor || rule.nearest == Nearest::kPreferCeil;
  const bool is_cropped = axis.start != 0 || axis.end != 1;
  const Array<double> near(Shape{axis.output});
  for (int64_t p = 0; p < axis.output; ++p) {
    const double x = source_coordinate(rule, axis, p);
    const double from_step = std::fabs(std::remainder(steps_at_halves ? x + 0.5 : x, 1));
    const double from_edge = std::min(std::fabs(x), std::fabs(x - (axis.input - 1)));
    // The first position reads exactly 0 under these, however it is computed.
    const bool is_origin =
        p == 0 && (rule.transform == Transform::kAsymmetric || rule.transform == Transform::kAlignCorners);
    const bool steps = rule.mode == Mode::kNearest && from_step < error && !is_origin && axis.input > 1;
    const bool is_filled = rule.transform == Transform::kCrop && !(x >= 0 && x <= axis.input - 1);
    near[p] = steps || (is_cropped && from_edge < error) || (is_filled && fill_is_open) ? 1 : 0;
  }
  return near;
}

void resize(ErrorBudget& budget) {
  const Node& node = budget.node();
  const ResizePlan plan = plan_resize(node);
  const ResizeRule& rule = plan.rule;
  const int64_t rank = std::ssize(plan.axes);
  if (rule.transform != Transform::kCrop && node.version() >= 11) budget.uncertainty(1);
  if (element_count(plan.output_shape()) == 0) return;

  budget.covers_unspecified();
  const ElementType type = node.input(0).type();
  const double fill = node.real_or("extrapolation_value", 0);
  const bool fill_is_open =
      budget.met_unspecified() && !(is_numeric(type) && element<double>(make_scalar(type, fill)) == fill);
  Ints resampled;
  double displacement = 0;
  double stretch = 1;
  for (int64_t a = 0; a < rank; ++a) {
    const ResizeAxis& axis = plan.axes[a];
    if (!axis.is_resizable) continue;
    const double error = coordinate_error(budget, rule, axis);
    const Tensor open = open_positions(rule, axis, error, fill_is_open);
    budget.lift_demand(for_each_part(budget, open.reshaped(joined({axis.output}, Shape(rank - a - 1, 1)))));
    if (error == 0 && axis.output == axis.input && rule.transform != Transform::kHalfPixelForNearest) continue;
    resampled.push_back(a);
    displacement += error;
    if (rule.antialias) stretch *= std::max(1.0, axis.scale_denominator / axis.scale_numerator);
  }
  if (rule.mode == Mode::kNearest) return void(budget.uncertainty(0));

  const int64_t axes = std::ssize(resampled);
  Filter filter = rule.mode == Mode::kCubic ? Filter::cubic(axes, rule.cubic_coefficient) : Filter::linear(axes);
  filter.terms *= stretch;
  // Renormalizing may divide by as little as a half.
  if (rule.exclude_outside || rule.antialias) filter.slope *= 2;
  // An unchanged axis may be interpolated too, where a weight of zero turns an infinite neighbour into NaN.
  if (is_floating(node.input(0).type()) && rank > 0) {
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (!std::ranges::all_of(budget.input(0), is_finite)) resampled = count_up(rank);
  }
  allow_interpolation(budget, filter, make_scalar(ElementType::kFloat64, displacement), resampled);
  // Antialiasing filters go an axis at a time, and may saturate an integer's overshoot after each.
  if (is_integer(type) && rule.mode == Mode::kCubic && rule.antialias && axes > 1)
    budget.lift_demand(make_scalar(ElementType::kFloat64, 1.0));
}

const BoundRules kResize([](BoundRules& rules) { rules.add({"Resize", "Upsample"}, resize); });

}  // namespace
}  // namespace assay
