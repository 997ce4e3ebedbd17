#include <algorithm>
#include <cmath>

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
  const bool divides_by_scale = rule.transform != Transform::kCrop && rule.transform != Transform::kAlignCorners;
  int exponent = 0;
  const bool is_exact = scale == 1 || (divides_by_scale && std::frexp(scale, &exponent) == 0.5);
  if (is_whole && is_exact && axis.input * scale == axis.output) return 0;

  const double unit = axis.step_type == ElementType::kFloat64 ? budget.unit() : 0x1p-24;
  double error = 6 * unit * (axis.input + 1) * (std::fabs(axis.start) + std::fabs(axis.end));
  if (rule.transform == Transform::kCrop && budget.uncertainty(1)) {
    error += axis.input * std::ranges::max(*budget.uncertainty(1));
  }
  return error;
}

// Positions whose coordinate is within `error` of the edge of the input, or of where the nearest element changes.
Array<double> near_a_step(const ResizeRule& rule, const ResizeAxis& axis, double error) {
  const bool steps_at_halves = rule.nearest == Nearest::kPreferFloor || rule.nearest == Nearest::kPreferCeil;
  const bool is_cropped = axis.start != 0 || axis.end != 1;
  const Array<double> near(Shape{axis.output});
  for (int64_t p = 0; p < axis.output; ++p) {
    const double x = source_coordinate(rule, axis, p);
    const double from_step = std::fabs(std::remainder(steps_at_halves ? x + 0.5 : x, 1));
    const double from_edge = std::min(std::fabs(x), std::fabs(x - (axis.input - 1)));
    near[p] = (rule.mode == Mode::kNearest && from_step < error) || (is_cropped && from_edge < error) ? 1 : 0;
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

  if (std::ranges::any_of(plan.axes, &ResizeAxis::length_is_open)) return;
  if (!plan.choice.empty() && rule.transform != Transform::kCrop) {
    // The readings differ in where they sample, not in the shape.
    budget.lift_demand(make_scalar(ElementType::kFloat64, 1.0));
    budget.uncertainty(0);
    return budget.covers_unspecified();
  }
  Ints resampled;
  double displacement = 0;
  double stretch = 1;
  for (int64_t a = 0; a < rank; ++a) {
    const ResizeAxis& axis = plan.axes[a];
    if (!axis.is_resizable) continue;
    const double error = coordinate_error(budget, rule, axis);
    budget.lift_demand(near_a_step(rule, axis, error).reshaped(joined({axis.output}, Shape(rank - a - 1, 1))));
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
  // Linear weights cannot overshoot, so all that is open about integers is which neighbour they round to.
  if (plan.choice.empty() && rule.mode == Mode::kLinear && rule.transform != Transform::kCrop)
    budget.covers_unspecified();
}

const BoundRules kResize([](BoundRules& rules) { rules.add({"Resize", "Upsample"}, resize); });

}  // namespace
}  // namespace assay
