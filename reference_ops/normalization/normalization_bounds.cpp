#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/normalization/batch_normalization.h"
#include "reference_ops/normalization/layers.h"
#include "reference_ops/normalization/standardization_errors.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

using namespace bound_terms;

Standardization standardization_of_input(ErrorBudget& budget, const Shape& view, double epsilon) {
  return {budget, reshaped(Steps(budget).input(0), view), epsilon};
}

template <NormReader kRead>
void layers(ErrorBudget& budget) {
  const Steps steps(budget);
  const LayerNorm norm = kRead(steps);
  const Tensor& x = norm.x.value;
  if (x.size() == 0) return;
  Ints axes = count_up(x.rank());
  axes.erase(axes.begin(), axes.begin() + normalize_axis(norm.axis, x.rank()));
  Standardization model(budget, norm.x, norm.epsilon);
  model.take_statistics(axes, norm.centre);
  model.allow_output(norm.scale, norm.bias.value_or(real(0)), true);
  if (norm.x_output) steps.allow(*norm.x_output, norm.x);
  if (norm.mean_output) {
    allow_both(budget, *norm.mean_output, [&](Figure figure) {
      const auto unless_overflowing = [](double error, double of_variance) {
        return std::isinf(of_variance) ? kNoDemand : error;
      };
      const Statistics error = model.errors(figure);
      return each(unless_overflowing, error.mean, error.variance);
    });
  }
  if (const std::optional<int> output = norm.inverse_deviation_output) {
    allow_both(budget, *output, [&](Figure figure) {
      return each(std::multiplies(), model.inverse_error(model.errors(figure)), budget.exact(*output));
    });
  }
}

void groups(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  if (x.size() == 0) return;
  const int64_t count = node.integer_or("num_groups", x.dim(1));
  const int64_t parts = node.input(1).size();
  const Shape per_part = {count, parts / count, 1};
  Standardization model = standardization_of_input(
      budget, {x.dim(0), count, parts / count, x.size() / x.dim(0) / parts}, node.real("epsilon"));
  model.take_statistics({2, 3}, Centre::kMean);
  model.allow_output(node.input(1).reshaped(per_part), node.input(2).reshaped(per_part), node.has("num_groups"));
}

// From version 29 the variance is that of the deviations, so a large mean may cost no more than its own rounding.
void mean_variance_in_two_passes(ErrorBudget& budget) {
  const Tensor x = budget.input(0);
  const Ints axes = reduced_axes(budget.node());
  double count = 1;
  for (const int64_t axis : axes) count *= x.dim(axis);
  const auto average = [&](const Tensor& sums) { return each(std::divides(), sums, real(count)); };
  const Tensor moved = uncertainty_of(budget, 0);
  const Tensor size = average(total(magnitudes(x), axes));
  const Tensor variance = average(total_of_squares(each(std::minus(), x, average(total(x, axes))), axes));
  const Tensor moved_square = average(total_of_squares(moved, axes));
  allow_both(budget, 0, [&](Figure figure) {
    const auto error = [=, w = Working(budget), epsilon = budget.node().real("epsilon")](
                           double y, double delta, double mean_size, double spread, double delta_square) {
      const double lost = w.sum_unit * figure.steps(count), deviation = std::sqrt(spread);
      const double shift = figure.share() * std::sqrt(delta_square);
      const double of_mean = lost * mean_size + shift + w.tiny;
      // An error of the mean moves all deviations one way, and so adds only its square to the variance.
      const double of_deviation = std::sqrt(spread + of_mean * of_mean + w.tiny) - deviation + lost * deviation + shift;
      const double divisor = std::fabs(deviation + epsilon);
      if (std::max(spread, mean_size) * count > w.sum_limit || !(2 * of_deviation < divisor)) return kNoDemand;
      return (of_mean + figure.share() * delta + std::fabs(y) * of_deviation) / (divisor - of_deviation) +
             6 * w.unit * std::fabs(y);
    };
    return each(error, budget.exact(), moved, size, variance, moved_square);
  });
}

void mean_variance(ErrorBudget& budget) {
  if (budget.node().input(0).size() == 0) return;
  if (budget.node().version() >= 29) return mean_variance_in_two_passes(budget);
  Standardization model = standardization_of_input(budget, budget.node().input(0).shape(), 0);
  model.take_statistics(reduced_axes(budget.node()), Centre::kMean);
  model.allow_output(real(1), real(0), false);
  if (budget.node().version() >= 13) return;
  // The first version's function body has an epsilon that its text does not.
  const auto of_epsilon = [](double y, double variance) { return y * 1.01e-9 / std::sqrt(variance); };
  budget.allow(0, each(of_epsilon, budget.exact(), model.exact.variance));
}

void batch(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  if (x.size() == 0) return;
  const int64_t features = node.input(1).size();
  const auto parameter = [&](int i) { return node.input(i).reshaped({features, 1}); };
  Standardization model =
      standardization_of_input(budget, {x.dim(0), features, x.size() / x.dim(0) / features}, node.real("epsilon"));
  if (normalizes_by_batch(node)) {
    model.take_statistics({0, 2}, Centre::kMean);
  } else {
    model.assume_statistics({parameter(3), parameter(4)});
  }
  model.allow_output(parameter(1), parameter(2), false);
  // Folded into the node before it, the slope and the offset are each rounded to a 16-bit type, and may then cancel.
  if (budget.estimates_noise() && info(x.type()).bits == 16 && !normalizes_by_batch(node)) {
    const auto of_folding = [u = rounding_unit(x.type()), epsilon = node.real("epsilon")](
                                double y, double gamma, double beta, double mean, double variance) {
      const double shift = mean * gamma / std::sqrt(variance + epsilon);
      return u * (std::fabs(y - beta + shift) + std::fabs(shift) + std::fabs(beta - shift));
    };
    const Tensor y = budget.exact().reshaped({x.dim(0), features, x.size() / x.dim(0) / features});
    budget.allow(0, each(of_folding, y, parameter(1), parameter(2), parameter(3), parameter(4)).reshaped(x.shape()));
  }

  const auto running = [&](int output, const Tensor& now, const Tensor& error) {
    // Before opset 14 nothing says that the running variance is not the unbiased one.
    const double bias = output == 2 && node.version() < 14 ? 1 / (model.count() - 1) : 0;
    const auto blend = [=, u = model.working().unit, momentum = node.real("momentum")](double old, double value,
                                                                                       double e) {
      return 4 * u * (std::fabs(old * momentum) + std::fabs(value)) + std::fabs(1 - momentum) * (e + bias * value);
    };
    return each(blend, parameter(output + 2), now, error);
  };
  allow_both(budget, 1, [&](Figure figure) { return running(1, model.exact.mean, model.errors(figure).mean); });
  allow_both(budget, 2, [&](Figure figure) { return running(2, model.exact.variance, model.errors(figure).variance); });
  allow_both(budget, 3, [&](Figure figure) { return model.errors(figure).mean; });
  if (!node.wants_output(4)) return;
  budget.allow(4, real(kNoDemand));
  budget.covers_unspecified();
}

void lp(ErrorBudget& budget) {
  const Tensor x = budget.input(0);
  const int64_t axis = normalize_axis(budget.node().integer("axis"), x.rank());
  const bool squares = budget.node().integer("p") == 2;
  const auto powers = [&](const Tensor& t) {
    return squares ? total_of_squares(t, {axis}) : total(magnitudes(t), {axis});
  };
  const Tensor moved = uncertainty_of(budget, 0);
  const double count = x.dim(axis);
  allow_both(budget, 0, [&](Figure figure) {
    const auto error = [=, w = Working(budget)](double y, double delta, double size, double power, double of_power) {
      if (size == 0) return 0.0;
      const double norm = squares ? std::sqrt(power) : power;
      const double part = (count * w.tiny + of_power) / power + (squares ? std::sqrt(of_power) / norm : 0);
      if (power > w.sum_limit || !(part < 0.5)) return kNoDemand;
      // The norm's reciprocal may underflow.
      const double relative = w.sum_unit * figure.steps(count) + 4 * w.unit + 2 * part + w.tiny * norm;
      return std::fabs(y) * relative + 2 * delta / norm;
    };
    return each(error, budget.exact(), moved, total(magnitudes(x), {axis}), powers(x), powers(moved));
  });
}

// The window's sum may slide along the channels, adding one square and taking one away, and so carry the roundings of
// them all.
void local_response(ErrorBudget& budget) {
  const Node& node = budget.node();
  const double bias = node.real("bias"), alpha = node.real("alpha"), beta = std::fabs(node.real("beta"));
  if (bias < 0 || alpha < 0) return budget.allow(0, real(kNoDemand));
  const double size = node.integer("size");
  const double steps = 2.0 * node.input(0).dim(1) + 4;
  const auto error = [=, w = Working(budget)](double x, double y, double squares) {
    const double least_base = bias + alpha / size * x * x;
    const double part = (w.sum_unit * (steps * bias + 4 * alpha * squares) + w.tiny * (1 + alpha)) / least_base;
    const double divisor = y == 0 ? 1 : x / y;
    if (std::max({squares, alpha * squares, divisor}) > w.sum_limit || !(part * (1 + beta) < 0.5)) return kNoDemand;
    return std::fabs(y) * (2 * beta * part + w.unit * (10 + 2 * std::fabs(math::log(divisor))));
  };
  budget.allow(0, each(error, budget.input(0), budget.exact(), total_of_squares(budget.input(0), {1})));
}

const BoundRules kNormalization([](BoundRules& rules) {
  rules.add({"LayerNormalization"}, layers<read_layer_norm>);
  rules.add({"RMSNormalization"}, layers<read_rms_norm>);
  rules.add({"SimplifiedLayerNormalization"}, layers<read_simplified_norm>);
  rules.add({"com.microsoft.SkipLayerNormalization"}, layers<read_skip_norm>);
  rules.add({"com.microsoft.SkipSimplifiedLayerNormalization"}, layers<read_skip_simplified_norm>);
  rules.add({"com.microsoft.EmbedLayerNormalization"}, layers<read_embedding_norm>);
  rules.add({"com.microsoft.QEmbedLayerNormalization"}, layers<read_quantized_embedding_norm>);
  rules.add({"InstanceNormalization", "GroupNormalization"}, groups);
  rules.add({"MeanVarianceNormalization"}, mean_variance);
  rules.add({"BatchNormalization"}, batch);
  rules.add({"LpNormalization"}, lp);
  rules.add({"LRN"}, local_response);
});

}  // namespace
}  // namespace assay
