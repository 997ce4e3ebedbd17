#include "reference_ops/interpolation/interpolation_error.h"

#include <algorithm>
#include <cmath>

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
  const double step = is_floating(result.type()) ? 0 : 1;
  const auto error = [=, limit = budget.overflow()](double shift, double size, double unsure) {
    // A difference of neighbours is twice their size.
    if (!(2 * filter.gain * size <= limit)) return double{INFINITY};
    return size * (filter.slope * shift + filter.gain * rounding) + filter.gain * unsure + step;
  };
  budget.allow(0, map<double, double, double, double>(Tensor(ElementType::kFloat64, result.shape()), error,
                                                      displacement, largest, uncertain));
}

void allow_interpolation(ErrorBudget& budget, const Filter& filter, const Tensor& displacement, const Ints& axes) {
  const Tensor& x = budget.node().input(0);
  // Bounds are on real values.
  if (!is_numeric(x.type())) return budget.allow_anything(0);
  allow_interpolation(budget, filter, displacement, largest_magnitudes(x, axes), largest_uncertainty(budget, 0, axes));
}

Tensor largest_uncertainty(ErrorBudget& budget, int input, const Ints& axes) {
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(input);
  return uncertainty ? largest_magnitudes(*uncertainty, axes) : make_scalar(ElementType::kFloat64, 0.0);
}

bool is_round(double coordinate) { return std::fabs(coordinate) <= 0x1p12 && std::fmod(coordinate, 0x1p-8) == 0; }

}  // namespace assay
