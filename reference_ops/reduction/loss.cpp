#include "reference_ops/reduction/loss.h"

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/wide_real.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

// Weighs and reduces the log-probability that each sample gives to its target.
void output_loss(Node& node, const Ints& targets, const Array<const double>& log_probability) {
  enum class Over { kMean, kSum, kNone };
  const auto reduction = node.choice<Over>("reduction", {"mean", "sum", "none"});
  const Tensor& scores = node.input(0);
  const Array<double> weight = sample_weights(node, targets);
  const Array<double> loss(scores.type(), node.input(1).shape());
  for (int64_t i = 0; i < loss.size(); ++i) loss[i] = targets[i] == kIgnored ? 0 : -log_probability[i] * weight[i];
  if (reduction == Over::kNone) return node.output(Tensor(loss));
  const double divisor = reduction == Over::kMean ? sum(weight.span()) : 1;
  if (divisor == 0) node.unspecified("the samples' weights sum to zero, and the mean is divided by that");
  double result = sum(loss.span()) / divisor;
  if (!std::isfinite(result) || !std::isfinite(divisor)) {
    WideReal total;
    WideReal total_weight;
    for (int64_t i = 0; i < loss.size(); ++i) {
      if (targets[i] != kIgnored) total = total - WideReal(log_probability[i]) * weight[i];
      total_weight = total_weight + weight[i];
    }
    result = static_cast<double>(reduction == Over::kMean ? total / total_weight : total);
  }
  node.output(make_scalar(ElementType::kFloat64, result).declared_as(scores.type()));
}

void negative_log_likelihood_loss(Node& node) {
  const Ints targets = target_classes(node);
  output_loss(node, targets, at_targets(node.input(0), targets));
}

void softmax_cross_entropy_loss(Node& node) {
  const Tensor& scores = node.input(0);
  const Ints targets = target_classes(node);
  const Array<double> picked(Shape{std::ssize(targets)});
  const auto log_softmax = [&](int64_t sample, std::span<const double> x, std::span<double> y) {
    log_softmax_lane(x, y);
    if (targets[sample] != kIgnored) picked[sample] = y[targets[sample]];
  };
  node.output(1, map_lanes<double, double>(node.allocate(scores.type(), scores.shape()), scores,
                                           Lanes(scores.shape(), 1), log_softmax));
  output_loss(node, targets, widen<double>(picked));
}

const Family kLoss("losses", [](Registry& registry) {
  registry.add("NegativeLogLikelihoodLoss", 12, negative_log_likelihood_loss);
  registry.add("SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy_loss);
  registry.declare({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"},
                   {.weights = {2}, .indices = {{.input = 1, .axis = 1}}});
});

}  // namespace

Ints target_classes(const Node& node) {
  const Tensor& scores = floating_input(node);
  require(scores.rank() >= 2, "the input has shape ", scores.shape(), ", but needs a batch axis and a class axis");
  Shape samples = scores.shape();
  samples.erase(samples.begin() + 1);
  require(node.input(1).shape() == samples, "the targets have shape ", node.input(1).shape(), ", not ", samples);

  const bool ignores = node.has("ignore_index");
  const int64_t ignored = node.integer_or("ignore_index", 0);
  const int64_t classes = scores.dim(1);
  Ints targets = to_integers(node.input(1));
  for (int64_t& target : targets) {
    if (ignores && target == ignored) {
      target = kIgnored;
    } else {
      require(target >= 0 && target < classes, "target ", target, " is out of range for ", classes, " classes");
    }
  }
  return targets;
}

Array<const double> at_targets(const Tensor& per_class, const Ints& targets) {
  const Lanes lanes(per_class.shape(), 1);
  Ints offsets = targets;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    if (targets[i] == kIgnored) continue;
    offsets[i] = (i / lanes.inner * lanes.length + targets[i]) * lanes.inner + i % lanes.inner;
  }
  Tensor picked = Tensor::zeros(per_class.type(), per_class.storage(), {std::ssize(targets)});
  gather_runs(per_class, offsets, 1, picked);
  return widen<double>(picked);
}

Array<double> sample_weights(const Node& node, const Ints& targets) {
  Array<double> weights(Shape{std::ssize(targets)});
  if (node.has_input(2)) {
    const int64_t classes = node.input(0).dim(1);
    require(node.input(2).shape() == Shape{classes}, "weights of shape ", node.input(2).shape(), " do not fit ",
            classes, " classes");
    gather_runs(node.input(2), targets, 1, weights);
  } else {
    for (int64_t i = 0; i < weights.size(); ++i) weights[i] = targets[i] == kIgnored ? 0 : 1;
  }
  return weights;
}

}  // namespace assay
