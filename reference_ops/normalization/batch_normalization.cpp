#include "reference_ops/normalization/batch_normalization.h"

#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/normalization/moments.h"
#include "reference_ops/normalization/parameters.h"
#include "reference_ops/primitives/functions/wide_real.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

// The shape of the statistics: one for each channel or, where `spatial` is 0, for each element of a sample.
Shape feature_shape(const Node& node, const Tensor& x, bool training) {
  if (x.rank() == 1) return {1};
  // Before opset 7 the parameters are said to be per channel even then, which has a meaning in test mode only.
  const bool per_channel = node.version() < 7 && !training && node.input(1).size() == x.dim(1);
  if (node.integer_or("spatial", 1) != 0 || per_channel) return {x.dim(1)};
  return {x.shape().begin() + 1, x.shape().end()};
}

// The input is [batch, features, positions].
struct Operands {
  Tensor x;
  Array<const double> scale, bias, mean, variance;
  double epsilon;
};

// For float64, whose differences, factors and products may each leave the range that the result is in.
void mend_extremes(const Operands& in, int64_t c, double factor, double x, double& y) {
  if (std::isfinite(y) && (std::isnormal(factor) || in.scale[c] == 0)) return;
  const WideReal slope = in.scale[c] / WideReal(in.variance[c] + in.epsilon).sqrt();
  y = static_cast<double>((WideReal(x) - in.mean[c]) * slope + in.bias[c]);
}

Tensor infer(const Node& node, const Operands& in) {
  const int64_t features = in.scale.size();
  const Array<double> factor(Shape{features});
  for (int64_t c = 0; c < features; ++c) factor[c] = in.scale[c] / std::sqrt(in.variance[c] + in.epsilon);
  const bool by_planes = in.x.dim(2) > 1;
  bool has_float64 = false;
  for (int i = 0; i < node.input_count(); ++i) has_float64 |= node.input(i).type() == ElementType::kFloat64;
  const auto normalize = [&](int64_t lane, std::span<const double> x, std::span<double> y) {
    vectorized([&, x, y] {
      if (by_planes) {
        const int64_t c = lane % features;
        const double mean = in.mean[c], slope = factor[c], bias = in.bias[c];
        for (size_t i = 0; i < x.size(); ++i) y[i] = (x[i] - mean) * slope + bias;
      } else {
        for (size_t c = 0; c < x.size(); ++c) y[c] = (x[c] - in.mean[c]) * factor[c] + in.bias[c];
      }
    });
    for (int64_t i = 0; has_float64 && i < std::ssize(x); ++i) {
      const int64_t c = by_planes ? lane % features : i;
      mend_extremes(in, c, factor[c], x[i], y[i]);
    }
  };
  return map_lanes<double, double>(node.allocate(in.x.type(), in.x.shape()), in.x,
                                   Lanes(in.x.shape(), by_planes ? 2 : 1), normalize);
}

Tensor train(Node& node, const Operands& in) {
  const Array<double> mean(node.input(3).type(), in.mean.shape());
  std::vector<WideReal> variance(mean.size(), std::nan(""));
  if (in.x.size() == 0 && mean.size() > 0) {
    node.unspecified("the statistics of an empty batch are NaN");
    std::ranges::fill(mean, std::nan(""));
  }
  const ReductionPlan plan = plan_reduction(in.x, {0, 2}, false);
  const auto normalize = [&](int64_t c, std::span<const double> x, std::span<double> y) {
    const Standardized batch = standardize(x, y, Centre::kMean, in.epsilon);
    scale_and_shift(y, in.scale[c], in.bias[c]);
    mean[c] = batch.mean;
    variance[c] = batch.variance;
  };
  const Tensor y =
      map_lanes<double, double>(node.allocate(in.x.type(), plan.input.shape()), plan.input, plan.lanes, normalize);

  const double momentum = node.real("momentum");
  const auto blend = [=](WideReal old, WideReal now) {
    return static_cast<double>(old * momentum + now * (1 - momentum));
  };
  const Array<double> running_mean(mean.type(), mean.shape());
  const Array<double> running_variance(node.input(4).type(), mean.shape());
  const Array<double> saved_variance(node.input(4).type(), mean.shape());
  for (int64_t c = 0; c < mean.size(); ++c) {
    running_mean[c] = blend(in.mean[c], mean[c]);
    running_variance[c] = blend(in.variance[c], variance[c]);
    saved_variance[c] = static_cast<double>(variance[c]);
  }
  node.output(1, Tensor(running_mean));
  node.output(2, Tensor(running_variance));
  node.output(3, Tensor(mean));
  node.output(4, Tensor(saved_variance));
  if (node.wants_output(4)) node.unspecified("'saved_var' is the batch's variance, not its inverse standard deviation");
  return in_original_order(y, plan);
}

void batch_normalization(Node& node) {
  const Tensor& x = floating_input(node, 1);
  const bool training = normalizes_by_batch(node);
  const Shape features = feature_shape(node, x, training);
  const int64_t positions = element_count(x.shape(), std::min(1 + std::ssize(features), x.rank()), x.rank());
  const Operands in = {x.reshaped({x.dim(0), element_count(features), positions}),
                       parameter(node, 1, features),
                       parameter(node, 2, features),
                       parameter(node, 3, features),
                       parameter(node, 4, features),
                       node.real("epsilon")};
  node.output((training ? train(node, in) : infer(node, in)).reshaped(x.shape()));
}

const Family kBatchNormalization("normalization", [](Registry& registry) {
  registry.add("BatchNormalization", 1, batch_normalization);
  registry.declare({"BatchNormalization"}, {.weights = {1, 2, 3, 4}});
});

}  // namespace

bool normalizes_by_batch(const Node& node) {
  bool wants_statistics = false;
  for (int i = 1; i < node.output_count(); ++i) wants_statistics |= node.wants_output(i);
  const bool training = node.version() >= 14  ? node.flag("training_mode")
                        : node.version() >= 7 ? wants_statistics
                                              : !node.flag("is_test");
  require(training || !wants_statistics, "only training mode has outputs other than Y");
  if (training && !wants_statistics && node.version() < 7) {
    node.unspecified("'is_test' is 0 but Y is the only output; the batch's own statistics are used");
  }
  return training;
}

}  // namespace assay
