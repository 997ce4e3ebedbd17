#include "reference_ops/interpolation/interpolation_error.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// Roundings in working out one weight, whose polynomial may cancel.
constexpr double kStepsPerWeight = 8;

Filter separable(int64_t axes, double gain, double slope, double taps) {
  Filter filter{1, slope, 1};
  for (int64_t i = 0; i < axes; ++i)
    filter = {filter.gain * gain, filter.slope * (i > 0 ? gain : 1), filter.terms * taps};
  return filter;
}

// A real that rounding or an overshoot takes out of the integer type's range may become anything.
void lift_overflows(ErrorBudget& budget, bool overshoots) {
  const ElementType type = budget.node().result(0).tensor().type();
  const auto is_open = [=, low = 1.0 * lowest_integer(type), high = 1.0 * largest_integer(type)](double y,
                                                                                                 double error) {
    return (overshoots && (y == low || y == high)) ||
           (error >= 2 && (y + error > high || (low < 0 && y - error < low)));
  };
  budget.lift_demand(map<double, double, double>(Tensor(ElementType::kFloat64, budget.exact().shape()), is_open,
                                                 budget.exact(), budget.allowed()));
}

}  // namespace

Tensor largest_magnitudes(const Tensor& x, const Ints& axes) {
  Tensor largest = magnitudes(x);
  for (const int64_t axis : axes) {
    Shape shape = largest.shape();
    shape[axis] = 1;
    largest = map_lanes<double, double>(Tensor(ElementType::kFloat64, shape), largest, Lanes(largest.shape(), axis),
                                        [](int64_t, std::span<const double> lane, std::span<double> out) {
                                          out[0] = lane.empty() ? 0 : maximum(lane);
                                        });
  }
  return largest;
}

Ints spatial_axes(const Tensor& x) {
  Ints axes;
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) axes.push_back(axis);
  return axes;
}

Filter Filter::linear(int64_t axes) { return separable(axes, 1, 2, 2); }

Filter Filter::cubic(int64_t axes, double coefficient) {
  return separable(axes, 1 + std::fabs(coefficient), 3 + 2 * std::fabs(coefficient), 4);
}

void allow_interpolation(ErrorBudget& budget, const Filter& filter, const Tensor& displacement, const Tensor& largest,
                         const Tensor& uncertain) {
  const Tensor& result = budget.node().result(0).tensor();
  const double rounding = filter.terms * (budget.sum_unit() + kStepsPerWeight * budget.unit());
  const double step = is_floating(budget.exact().type()) ? 0 : 1;
  const auto error = [=, limit = budget.overflow()](double shift, double size, double unsure) {
    // A difference of neighbours is twice their size.
    if (!(2 * filter.gain * size <= limit)) return double{INFINITY};
    return size * (filter.slope * shift + filter.gain * rounding) + filter.gain * unsure + step;
  };
  budget.allow(0, map<double, double, double, double>(Tensor(ElementType::kFloat64, budget.exact().shape()), error,
                                                      for_each_part(budget, displacement), largest, uncertain));
  if (is_integer(result.type())) lift_overflows(budget, filter.gain > 1 && budget.met_unspecified());
}

void allow_interpolation(ErrorBudget& budget, const Filter& filter, const Tensor& displacement, const Ints& axes) {
  if (budget.node().input(0).type() == ElementType::kString) return budget.allow_anything(0);
  allow_interpolation(budget, filter, displacement, largest_magnitudes(budget.input(0), axes),
                      largest_uncertainty(budget, 0, axes));
}

void allow_integers_as_reals(ErrorBudget& budget) {
  const auto error = [](double value) { return std::fabs(value) > 0x1p24 ? 0x1p-24 * std::fabs(value) : 0; };
  if (std::ranges::none_of(budget.exact(), error)) return;
  budget.allow(0, map<double, double>(Tensor(ElementType::kFloat64, budget.exact().shape()), error, budget.exact()));
  lift_overflows(budget, false);
}

Tensor largest_uncertainty(ErrorBudget& budget, int input, const Ints& axes) {
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(input);
  return uncertainty ? largest_magnitudes(*uncertainty, axes) : make_scalar(ElementType::kFloat64, 0.0);
}

bool is_round(double coordinate) { return std::fabs(coordinate) <= 0x1p12 && std::fmod(coordinate, 0x1p-8) == 0; }

}  // namespace assay
