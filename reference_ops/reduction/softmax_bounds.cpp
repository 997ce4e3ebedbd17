#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/loss.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

using namespace bound_terms;

// The error of each probability, or of its logarithm.
Tensor softmax_error(ErrorBudget& budget, const Lanes& lanes, Figure figure, bool logarithm) {
  const Array<const double> delta = widen<double>(uncertainty_of(budget, 0));
  const double u = budget.unit();
  const double of_sum = budget.sum_unit() * figure.steps(lanes.length);
  const auto lane_error = [&](int64_t lane, std::span<const double> x, std::span<double> error) {
    const double top = maximum(x);
    // The text and the function body differ on infinities, but NaN spreads in both.
    if (!std::isfinite(top)) return static_cast<void>(std::ranges::fill(error, std::isnan(top) ? 0 : kNoDemand));
    const double* moved = &delta[lane / lanes.inner * lanes.length * lanes.inner + lane % lanes.inner];
    // Relative, of one exponential: its argument's rounding, its own, and its input's uncertainty.
    const auto of_term = [&](size_t i) {
      return std::isinf(top - x[i]) ? 0 : u * (2 * (top - x[i]) + 6) + figure.share() * moved[i * lanes.inner];
    };
    const std::span<double> probability = error;
    softmax_lane(x, probability);
    double of_total = of_sum;
    for (size_t i = 0; i < x.size(); ++i) of_total += probability[i] * of_term(i);
    // Some subtract the greatest value and the sum's logarithm in one go.
    const double of_logarithm = u * (std::fabs(top) + 10 * math::log(x.size()));
    std::vector<double> relative(x.size());
    for (size_t i = 0; i < x.size(); ++i) relative[i] = of_term(i) + of_total;
    if (logarithm) {
      for (size_t i = 0; i < x.size(); ++i) error[i] = relative[i] + of_logarithm;
      return;
    }
    for (double& share : relative) share = std::min(share, 700.0);
    math::expm1(relative.data(), relative.data(), std::ssize(relative));
    for (size_t i = 0; i < x.size(); ++i) error[i] = probability[i] * relative[i];
  };
  return map_lanes<double, double>(Tensor::like(delta, delta.shape()), budget.input(0), lanes, lane_error);
}

void softmax(ErrorBudget& budget, bool logarithm) {
  const Lanes lanes = softmax_lanes(budget.node());
  allow_both(budget, 0, [&](Figure figure) { return softmax_error(budget, lanes, figure, logarithm); });
}

// `error_of` gives that of the log-probabilities.
void loss(ErrorBudget& budget, const Tensor& log_probability, FunctionRef<Tensor(Figure)> error_of) {
  const Node& node = budget.node();
  const Ints targets = target_classes(node);
  const Tensor weights = sample_weights(node, targets);
  const Tensor sizes = magnitudes(each(std::multiplies(), at_targets(log_probability, targets), weights));
  const auto added = [](const Tensor& values) { return element<double>(total(values, {0})); };
  allow_both(budget, 0, [&](Figure figure) {
    const auto of_sample = [u = budget.unit(), limit = budget.overflow()](double error, double weight, double size) {
      return size > limit ? kNoDemand : error * std::fabs(weight) + 2 * u * size;
    };
    Tensor errors = each(of_sample, at_targets(error_of(figure), targets), weights, sizes);
    if (node.string("reduction") == "none") return errors;
    const double lost = budget.sum_unit() * figure.steps(sizes.size());
    const double of_sum = added(sizes) > budget.sum_overflow() ? kNoDemand : added(errors) + lost * added(sizes);
    if (node.string("reduction") == "sum") return real(of_sum);
    const double divisor = std::fabs(added(weights));
    const double of_divisor = lost * added(magnitudes(weights));
    if (divisor <= of_divisor || divisor > budget.sum_overflow()) return real(kNoDemand);
    return real((of_sum + std::fabs(budget.exact()[0]) * of_divisor) / (divisor - of_divisor));
  });
}

void negative_log_likelihood(ErrorBudget& budget) {
  loss(budget, budget.input(0), [&](Figure) { return uncertainty_of(budget, 0); });
}

void softmax_cross_entropy(ErrorBudget& budget) {
  const Tensor scores = budget.input(0);
  const Lanes lanes(scores.shape(), 1);
  const auto error_of = [&](Figure figure) { return softmax_error(budget, lanes, figure, true); };
  const Tensor log_probability = map_lanes<double, double>(
      Tensor::like(scores, scores.shape()), scores, lanes,
      [](int64_t, std::span<const double> x, std::span<double> y) { log_softmax_lane(x, y); });
  // The function body hands the log-probabilities on in the model's type.
  const auto as_stored = [type = scores.type()](double error, double value) {
    return std::fabs(value) > info(type).largest ? kNoDemand : error + ulp(type, value) / 2;
  };
  loss(budget, log_probability, [&](Figure figure) { return each(as_stored, error_of(figure), log_probability); });
  allow_both(budget, 1, error_of);
}

const BoundRules kSoftmax([](BoundRules& rules) {
  rules.add({"Softmax"}, [](ErrorBudget& budget) { softmax(budget, false); });
  rules.add({"LogSoftmax"}, [](ErrorBudget& budget) { softmax(budget, true); });
  rules.add({"NegativeLogLikelihoodLoss"}, negative_log_likelihood);
  rules.add({"SoftmaxCrossEntropyLoss"}, softmax_cross_entropy);
});

}  // namespace
}  // namespace assay
