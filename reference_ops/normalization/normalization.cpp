#include <algorithm>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/normalization/moments.h"
#include "reference_ops/normalization/parameters.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

// Standardizes each group of channels of each instance. There is a scale and a bias for each of `parts` equal parts of
// an instance: its channels or its groups.
void normalize_groups(Node& node, int64_t groups, int64_t parts) {
  const Tensor& x = node.input(0);
  const Array<const double> scale = parameter(node, 1, {parts});
  const Array<const double> bias = parameter(node, 2, {parts});
  const double epsilon = node.real("epsilon");
  if (x.size() == 0) return node.output(x);
  const int64_t parts_per_group = parts / groups;
  const Lanes lanes({x.dim(0) * groups, x.size() / x.dim(0) / groups}, 1);
  const int64_t length = lanes.length / parts_per_group;
  const auto normalize = [&](int64_t lane, std::span<const double> in, std::span<double> y) {
    standardize(in, y, Centre::kMean, epsilon);
    const int64_t first = lane % groups * parts_per_group;
    for (int64_t i = 0; i < parts_per_group; ++i) {
      scale_and_shift(y.subspan(i * length, length), scale[first + i], bias[first + i]);
    }
  };
  node.output(map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, lanes, normalize));
}

void instance_normalization(Node& node) {
  const int64_t channels = floating_input(node, 2).dim(1);
  normalize_groups(node, channels, channels);
}

void group_normalization(Node& node) {
  const int64_t channels = floating_input(node, 2).dim(1);
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && channels % groups == 0, "cannot divide ", channels, " channels into ", groups, " groups");
  floating_type_attribute(node, "stash_type");  // only checked: the arithmetic is in double
  const int64_t given = node.input(1).size();
  int64_t parts = node.version() < 21 ? groups : channels;
  if (given != parts && (given == groups || given == channels)) {
    node.deviation(
        text("scale and bias are per ", given == groups ? "group, as before" : "channel, as from", " opset 21"));
    parts = given;
  }
  normalize_groups(node, groups, parts);
}

void divide(std::span<double> y, double divisor) {
  vectorized([=] {
    for (double& value : y) value /= divisor;
  });
}

void mean_variance_normalization(Node& node) {
  // It is added to the standard deviation. Before version 29 it is fixed.
  const double epsilon = node.real_or("epsilon", 1e-9F);
  const Tensor& x = floating_input(node);
  const ReductionPlan plan = plan_reduction(x, reduced_axes(node), false);
  const auto normalize = [=](int64_t, std::span<const double> in, std::span<double> y) {
    const Moments moments = deviations(in, y, Centre::kMean, 0);
    divide(y, std::sqrt(moments.mean_square) + epsilon * moments.scale);
  };
  node.output(in_original_order(
      map_lanes<double, double>(node.allocate(x.type(), plan.input.shape()), plan.input, plan.lanes, normalize), plan));
}

// Each writes `x` to `y`, scaled where its norm would leave double's range, and gives the norm of `y`.
double l1_norm(std::span<const double> x, std::span<double> y) {
  const auto norm_at = [=](double scale) {
    vectorized([=] {
      for (size_t i = 0; i < x.size(); ++i) y[i] = std::fabs(x[i] * scale);
    });
    const double norm = sum(y);
    vectorized([=] {
      for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] * scale;
    });
    return norm;
  };
  const double norm = norm_at(1);
  return std::isinf(norm) ? norm_at(0x1p-64) : norm;
}

double l2_norm(std::span<const double> x, std::span<double> y) {
  deviations(x, y, Centre::kZero, 0);
  return std::sqrt(sum_of_squares(y));
}

void lp_normalization(Node& node) {
  const Tensor& x = floating_input(node);
  const int64_t p = integer_between(node, "p", 1, 2);
  const auto normalize = [p](int64_t, std::span<const double> in, std::span<double> y) {
    const double norm = p == 1 ? l1_norm(in, y) : l2_norm(in, y);
    if (norm != 0) divide(y, norm);
  };
  const Lanes lanes(x.shape(), normalize_axis(node.integer("axis"), x.rank()));
  node.output(map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, lanes, normalize));
}

const Family kNormalization("normalization", [](Registry& registry) {
  registry.add("InstanceNormalization", 1, instance_normalization);
  registry.add("GroupNormalization", 18, group_normalization);
  registry.add("MeanVarianceNormalization", 9, mean_variance_normalization);
  registry.add("LpNormalization", 1, lp_normalization);
  registry.declare({"InstanceNormalization", "GroupNormalization"}, {.weights = {1, 2}});
});

}  // namespace
}  // namespace assay
