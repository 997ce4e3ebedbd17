#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/normalization/batch_normalization.h"
#include "reference_ops/normalization/moments.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

using namespace bound_terms;

// The coarsest arithmetic that the node's types invite.
struct Working {
  explicit Working(const ErrorBudget& budget) {
    const Node& node = budget.node();
    for (int i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i) && node.input(i).type() != ElementType::kFloat64) admit(ElementType::kFloat32);
    }
    if (node.has("stash_type")) admit(element_type_from_number(node.integer("stash_type")));
    sum_unit = std::max(unit, budget.sum_unit());
    sum_limit = std::min(limit, budget.sum_overflow());
  }

  void admit(ElementType type) {
    unit = std::max(unit, rounding_unit(type));
    limit = std::min(limit, info(type).largest);
    tiny = std::max(tiny, smallest_normal(type));
  }

  double unit = 0x1p-53, limit = HUGE_VAL, tiny = 0x1p-1022;
  double sum_unit, sum_limit;
};

// A mean and a variance for each lane, or their errors.
struct Statistics {
  Tensor mean;
  Tensor variance;
};

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, on a view of the input to which the rest broadcast.
class Standardization {
 public:
  Standardization(ErrorBudget& budget, const Shape& view, double epsilon)
      : budget_(budget),
        working_(budget),
        x_(budget.input(0).reshaped(view)),
        moved_(uncertainty_of(budget, 0).reshaped(view)),
        epsilon_(epsilon) {}

  void take_statistics(const Ints& axes, Centre centre) {
    axes_ = axes;
    centred_ = centre == Centre::kMean;
    for (const int64_t axis : axes) count_ *= x_.dim(axis);
    exact.mean = centred_ ? average(x_) : real(0);
    exact.variance = average(each([](double x, double mean) { return (x - mean) * (x - mean); }, x_, exact.mean));
  }

  // Statistics that are inputs, and have no error of their own.
  void assume_statistics(Statistics given) {
    exact = std::move(given);
    assumed_ = true;
  }

  // The variance may be taken as E(x^2) - E(x)^2, as the function bodies take it.
  Statistics errors(Figure figure) const {
    if (assumed_) return {real(0), real(0)};
    const double lost = working_.sum_unit * figure.steps(count_);
    const double share = figure.typical ? figure.share() * std::min(1.0, 2 / std::sqrt(count_)) : 1;
    const auto of_mean = [=](double size, double delta) { return lost * size + share * delta; };
    const auto shift = [](double x, double mean, double delta) { return (2 * std::fabs(x - mean) + delta) * delta; };
    const Tensor size = average(magnitudes(x_));
    const auto of_variance = [=, w = working_, count = count_](double mean, double variance, double mean_size,
                                                               double shifted) {
      const double square = variance + mean * mean;
      if (square * count > w.sum_limit) return kNoDemand;
      return (lost + 4 * w.unit) * (square + 2 * std::fabs(mean) * mean_size) + share * shifted + w.tiny;
    };
    return {centred_ ? each(of_mean, size, average(moved_)) : real(0),
            each(of_variance, exact.mean, exact.variance, size, average(each(shift, x_, exact.mean, moved_)))};
  }

  // The relative error of 1 / sqrt(variance + epsilon).
  Tensor inverse_error(const Statistics& error) const {
    const auto relative = [epsilon = epsilon_, u = working_.unit](double variance, double of_variance) {
      const double part = of_variance / std::fabs(variance + epsilon);
      return part < 0.5 ? part / 2 / (1 - part) + 4 * u : kNoDemand;
    };
    return each(relative, exact.variance, error.variance);
  }

  // With `two_stages`, the standardized value and its product with the scale are each rounded to the output's type.
  void allow_output(const Tensor& scale, const Tensor& bias, bool two_stages) const {
    const Tensor inverse =
        each([e = epsilon_](double variance) { return 1 / std::sqrt(variance + e); }, exact.variance);
    const Tensor z = each([](double x, double mean, double k) { return (x - mean) * k; }, x_, exact.mean, inverse);
    // The scale may be folded into a slope and an offset, which then cancel.
    const auto of_arithmetic = [w = working_](double x, double mean, double k, double gamma, double beta) {
      const double size = std::fabs(x) + std::fabs(mean);
      const double slope = std::fabs(gamma) * k;
      if (std::max(size, 1.0) * std::max({slope, std::fabs(gamma), k, 1.0}) + std::fabs(beta) > w.limit)
        return kNoDemand;
      return w.unit * (3 * size * slope + 2 * std::fabs(beta)) + w.tiny * (size + k + std::fabs(gamma));
    };
    const Tensor arithmetic = each(of_arithmetic, x_, exact.mean, inverse, scale, bias);
    const auto in_one_stage = [&](const Standardization& model, Figure figure) {
      const Statistics error = model.errors(figure);
      const auto of_z = [share = figure.share()](double value, double k, double of_k, double of_mean, double delta) {
        return std::fabs(value) * of_k + (of_mean + share * delta) * k * (1 + of_k);
      };
      const auto of_y = [](double of_value, double gamma, double rest) { return of_value * std::fabs(gamma) + rest; };
      return each(of_y, each(of_z, z, inverse, inverse_error(error), error.mean, model.moved_), scale, arithmetic);
    };
    allow_both(budget_, 0, [&](Figure figure) {
      const Tensor single = in_one_stage(*this, figure);
      return two_stages ? each(std::plus(), single, second_stage(figure, z, scale, bias)) : single;
    });

    // In a 16-bit type a wrong epsilon hides within each element's rounding, but not in all of them together.
    const ElementType type = budget_.exact().type();
    if (info(type).bits != 16 || working_.sum_unit > 0x1p-24) return;
    Standardization certain = *this;
    certain.moved_ = Tensor::zeros(ElementType::kFloat64, x_.shape());
    const auto by_epsilon = [](double value, double k, double gamma) { return value * gamma * k * k; };
    const auto stepwise = [type](double value, double gamma, double beta) {
      return round_to(type, round_to(type, round_to(type, value) * gamma) + beta);
    };
    const auto shaped = [&](const Tensor& t) { return Array<double>(t.reshaped(budget_.exact().shape())); };
    budget_.limit_lean(0, {shaped(each(by_epsilon, z, inverse, scale)), shaped(in_one_stage(certain, Figure{true})),
                           shaped(each(stepwise, z, scale, bias))});
  }

  double count() const { return count_; }
  const Working& working() const { return working_; }

  Statistics exact;

 private:
  Tensor average(const Tensor& values) const { return each(std::divides(), total(values, axes_), real(count_)); }

  Tensor second_stage(Figure figure, const Tensor& z, const Tensor& scale, const Tensor& bias) const {
    const auto error = [figure, type = budget_.exact().type()](double value, double gamma, double beta) {
      if (std::fabs(value * gamma) > info(type).largest) return kNoDemand;
      const double of_value = ulp(type, value) / 2 * std::fabs(gamma);
      const double of_product = ulp(type, value * gamma) / 2;
      if (!figure.typical) return of_value + of_product;
      // The three roundings are independent and even, and the last is allowed for already.
      const double last = ulp(type, value * gamma + beta) / 2;
      return std::max(0.0, std::sqrt(0.45 * (of_value * of_value + of_product * of_product + last * last)) - last);
    };
    return each(error, z, scale, bias);
  }

  ErrorBudget& budget_;
  Working working_;
  Tensor x_;
  Tensor moved_;
  double epsilon_;
  Ints axes_;
  bool centred_ = true;
  bool assumed_ = false;
  double count_ = 1;
};

void layers(ErrorBudget& budget, Centre centre) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  if (x.size() == 0) return;
  Ints axes = count_up(x.rank());
  axes.erase(axes.begin(), axes.begin() + normalize_axis(node.integer("axis"), x.rank()));
  Standardization model(budget, x.shape(), node.real("epsilon"));
  model.take_statistics(axes, centre);
  model.allow_output(node.input(1), node.has_input(2) ? node.input(2) : real(0), true);
  allow_both(budget, 1, [&](Figure figure) {
    const auto unless_overflowing = [](double error, double of_variance) {
      return std::isinf(of_variance) ? kNoDemand : error;
    };
    const Statistics error = model.errors(figure);
    return each(unless_overflowing, error.mean, error.variance);
  });
  allow_both(budget, 2, [&](Figure figure) {
    return each(std::multiplies(), model.inverse_error(model.errors(figure)), budget.exact(2));
  });
}

void groups(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  if (x.size() == 0) return;
  const int64_t count = node.integer_or("num_groups", x.dim(1));
  const int64_t parts = node.input(1).size();
  const Shape per_part = {count, parts / count, 1};
  Standardization model(budget, {x.dim(0), count, parts / count, x.size() / x.dim(0) / parts}, node.real("epsilon"));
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
  Standardization model(budget, budget.node().input(0).shape(), 0);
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
  Standardization model(budget, {x.dim(0), features, x.size() / x.dim(0) / features}, node.real("epsilon"));
  if (normalizes_by_batch(node)) {
    model.take_statistics({0, 2}, Centre::kMean);
  } else {
    model.assume_statistics({parameter(3), parameter(4)});
  }
  model.allow_output(parameter(1), parameter(2), false);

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
  rules.add({"LayerNormalization"}, [](ErrorBudget& budget) { layers(budget, Centre::kMean); });
  rules.add({"RMSNormalization"}, [](ErrorBudget& budget) { layers(budget, Centre::kZero); });
  rules.add({"InstanceNormalization", "GroupNormalization"}, groups);
  rules.add({"MeanVarianceNormalization"}, mean_variance);
  rules.add({"BatchNormalization"}, batch);
  rules.add({"LpNormalization"}, lp);
  rules.add({"LRN"}, local_response);
});

}  // namespace
}  // namespace assay
