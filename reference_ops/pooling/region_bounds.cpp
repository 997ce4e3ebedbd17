#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/terms.h"
#include "reference_ops/interpolation/interpolation_error.h"
#include "reference_ops/pooling/regions.h"
#include "reference_ops/pooling/roi_samples.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// A value of 'rois' times the scale, as a backend may have it.
struct Scaled {
  Scaled(ErrorBudget& budget, const Array<const double>& rois, int64_t i) {
    const double scale = budget.node().real("spatial_scale");
    const double unsure = budget.uncertainty(1) ? (*budget.uncertainty(1))[i] * std::fabs(scale) : 0;
    value = rois[i] * scale;
    error = 4 * budget.unit() * (std::fabs(value) + 1) + unsure;
    is_exact = unsure == 0 && is_round(value);
  }

  double value;
  double error;
  bool is_exact;
};

void max_roi_pool(ErrorBudget& budget) {
  budget.uncertainty(0);
  const Array<const double> rois = budget.input(1);
  const Array<double> near_a_step(Shape{rois.dim(0), 1, 1, 1});
  for (int64_t i = 0; i < rois.size(); ++i) {
    const Scaled end(budget, rois, i);
    // The text does not say which way a half goes.
    if (i % 5 > 0 && std::fabs(std::remainder(end.value + 0.5, 1)) <= end.error) near_a_step[i / 5] = 1;
  }
  const Array<const double> exact = budget.exact();
  const Array<const double> declared = widen<double>(rounded(budget.node().input(1)));
  for (int64_t r = 0; r < rois.dim(0) && exact.size() > 0; ++r) {
    bool hangs_on_rounding = false;
    for (const int a : {0, 1}) {
      split_axis(budget.node(), declared[5 * r + 2 - a], declared[5 * r + 4 - a], exact.dim(2 + a),
                 budget.node().input(0).dim(2 + a), hangs_on_rounding);
    }
    if (hangs_on_rounding) near_a_step[r] = 1;
  }
  budget.lift_demand(near_a_step);
  budget.lift_demand(bound_terms::each([](double y) { return std::isnan(y) ? 1.0 : 0.0; }, exact));
  budget.covers_unspecified();
}

// Whether a sample lies where it drops to zero.
bool touches_cutoff(const RoiSamples& axis, double error) {
  for (int64_t i = 0; i < axis.bins * axis.per_bin; ++i) {
    const double x = axis.coordinate(i / axis.per_bin, i % axis.per_bin);
    if (std::min(std::fabs(x + 1), std::fabs(x - axis.length)) <= error) return true;
  }
  return false;
}

void roi_align(ErrorBudget& budget) {
  const Node& node = budget.node();
  if (node.result(0).tensor().size() == 0) return;
  const Array<const double> rois = budget.input(1);
  const Array<double> displacement(Shape{rois.dim(0), 1, 1, 1});
  double most_samples = 1;
  for (int64_t r = 0; r < rois.dim(0); ++r) {
    double samples = 1;
    for (const int a : {0, 1}) {
      const RoiSamples axis(node, rois, r, a);
      const Scaled from(budget, rois, 4 * r + 1 - a);
      const Scaled to(budget, rois, 4 * r + 3 - a);
      const double error = 2 * (from.error + to.error);
      const bool count_is_open = node.integer("sampling_ratio") == 0 && !(from.is_exact && to.is_exact) &&
                                 std::fabs(std::remainder((to.value - from.value) / axis.bins, 1)) <= error;
      displacement[r] += count_is_open || touches_cutoff(axis, error) ? INFINITY : error;
      samples *= axis.per_bin;
    }
    most_samples = std::max(most_samples, samples);
  }

  Filter filter = Filter::linear(2);
  filter.terms += most_samples;
  const Ints images = to_integers(node.input(2));
  const auto of_regions = [&](const Tensor& planes) { return planes.rank() == 0 ? planes : take(planes, 0, images); };
  const Array<const double> largest = widen<double>(of_regions(largest_magnitudes(node.input(0), {3, 2})));
  allow_interpolation(budget, filter, displacement, largest, of_regions(largest_uncertainty(budget, 0, {3, 2})));
  // The samples may be summed before they are divided.
  const Array<double> overflows(largest.shape());
  for (int64_t i = 0; i < largest.size(); ++i) overflows[i] = largest[i] * most_samples > budget.overflow() ? 1 : 0;
  budget.lift_demand(overflows);
}

const BoundRules kRegions([](BoundRules& rules) {
  rules.add({"MaxRoiPool"}, max_roi_pool);
  rules.add({"RoiAlign"}, roi_align);
});

}  // namespace
}  // namespace assay
