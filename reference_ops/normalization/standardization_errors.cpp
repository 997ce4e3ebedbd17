#include "reference_ops/normalization/standardization_errors.h"

#include <bit>

#include "reference_ops/bounds/storage_rounding.h"

namespace assay {
namespace {

using namespace bound_terms;

// Half of `ulp`, in a form that a loop can inline.
struct HalfStep {
  explicit HalfStep(ElementType type) : unit(rounding_unit(type)), least(smallest_normal(type)) {}
  double operator()(double value) const {
    constexpr uint64_t kExponent = 0x7ff0'0000'0000'0000;
    return unit * std::max(std::bit_cast<double>(std::bit_cast<uint64_t>(value) & kExponent), least);
  }

  double unit, least;
};

}  // namespace

Working::Working(const ErrorBudget& budget) {
  const Node& node = budget.node();
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && node.input(i).type() != ElementType::kFloat64) admit(ElementType::kFloat32);
  }
  if (node.has("stash_type")) admit(element_type_from_number(node.integer("stash_type")));
  // A 16-bit `stash_type` holds the terms and the statistics. The sums between them are as wide as any others.
  sum_unit = std::max(std::min(unit, rounding_unit(ElementType::kFloat32)), budget.sum_unit());
  sum_limit = std::min(limit, budget.sum_overflow());
}

void Working::admit(ElementType type) {
  unit = std::max(unit, rounding_unit(type));
  limit = std::min(limit, info(type).largest);
  tiny = std::max(tiny, smallest_normal(type));
}

Tensor Standardization::average(const Tensor& values) const {
  return each(std::divides(), total(values, axes_), real(count_));
}

Tensor Standardization::inverse_deviation() const {
  return each([e = epsilon_](double variance) { return 1 / std::sqrt(variance + e); }, exact.variance);
}

void Standardization::take_statistics(const Ints& axes, Centre centre) {
  const Tensor& x = x_.value;
  axes_ = axes;
  centred_ = centre == Centre::kMean;
  for (const int64_t axis : axes) count_ *= x.dim(axis);
  exact.mean = centred_ ? average(x) : real(0);
  exact.variance =
      average(each([](double value, double mean) { return (value - mean) * (value - mean); }, x, exact.mean));
  mean_magnitude_ = centred_ ? average(magnitudes(x)) : real(0);
}

void Standardization::assume_statistics(Statistics given) {
  exact = std::move(given);
  assumed_ = true;
}

// The variance may be taken as E(x^2) - E(x)^2, as the function bodies take it.
Statistics Standardization::errors(Figure figure) const {
  if (assumed_) return {real(0), real(0)};
  Statistics moved{real(0), real(0)};
  if (x_.errors) {
    const Tensor delta = figure.typical ? x_.typical() : x_.worst();
    const auto shift = [](double x, double mean, double by) { return (2 * std::fabs(x - mean) + by) * by; };
    moved = {centred_ ? average(delta) : real(0), average(each(shift, x_.value, exact.mean, delta))};
  }
  const double lost = working_.sum_unit * figure.steps(count_);
  const double stashed = working_.unit > working_.sum_unit ? 2 * working_.unit : 0;
  const double share = figure.typical ? std::min(1.0, 2 / std::sqrt(count_)) : 1;
  const auto of_mean = [=](double size, double delta) { return (lost + stashed) * size + share * delta; };
  const auto of_variance = [=, w = working_, count = count_](double mean, double variance, double mean_size,
                                                             double shifted) {
    const double square = variance + mean * mean;
    if (square * count > w.sum_limit) return kNoDemand;
    return (lost + 4 * w.unit) * (square + 2 * std::fabs(mean) * mean_size) + share * shifted + w.tiny;
  };
  return {each(of_mean, mean_magnitude_, moved.mean),
          each(of_variance, exact.mean, exact.variance, mean_magnitude_, moved.variance)};
}

Tensor Standardization::inverse_error(const Statistics& error) const {
  const auto relative = [epsilon = epsilon_, u = working_.unit](double variance, double of_variance) {
    const double part = of_variance / std::fabs(variance + epsilon);
    return part < 0.5 ? part / 2 / (1 - part) + 4 * u : kNoDemand;
  };
  return each(relative, exact.variance, error.variance);
}

Tensor Standardization::output_error(Figure figure, const Tensor& scale, const Tensor& bias,
                                     std::optional<ElementType> second_stage) const {
  const ElementType last_type = second_stage.value_or(x_.value.type());
  const auto of_stages = [typical = figure.typical, half = HalfStep(last_type), largest = info(last_type).largest](
                             double z, double gamma, double beta) {
    const double of_value = half(z) * std::fabs(gamma), of_product = half(z * gamma), last = half(z * gamma + beta);
    // The three roundings are independent and even, and the last is allowed for already.
    const double together = std::sqrt(0.45 * (of_value * of_value + of_product * of_product + last * last)) - last;
    return std::fabs(z * gamma) > largest ? kNoDemand : typical ? std::max(0.0, together) : of_value + of_product;
  };
  const auto error = [w = working_, of_stages, staged = second_stage.has_value()](double x, double delta, double mean,
                                                                                  double of_mean, double k, double of_k,
                                                                                  double gamma, double beta) {
    const double z = (x - mean) * k, size = std::fabs(x) + std::fabs(mean), gain = std::fabs(gamma), slope = gain * k;
    const double of_z = std::fabs(z) * of_k + (of_mean + delta) * k * (1 + of_k);
    // The scale may be folded into a slope and an offset, which then cancel.
    const double of_arithmetic = w.unit * (3 * size * slope + 2 * std::fabs(beta)) + w.tiny * (size + k + gain);
    const double reach = std::max(size, 1.0) * std::max(std::max(slope, gain), std::max(k, 1.0)) + std::fabs(beta);
    const double all = of_z * gain + of_arithmetic + (staged ? of_stages(z, gamma, beta) : 0);
    return reach > w.limit ? kNoDemand : all;
  };
  const Statistics of_statistics = errors(figure);
  return each(error, x_.value, figure.typical ? x_.typical() : x_.worst(), exact.mean, of_statistics.mean,
              inverse_deviation(), inverse_error(of_statistics), scale, bias);
}

void Standardization::allow_output(const Tensor& scale, const Tensor& bias, bool two_stages) const {
  const ElementType type = budget_.node().result(0).tensor().type();
  allow_both(budget_, 0, [&](Figure figure) {
    return output_error(figure, scale, bias, two_stages ? std::optional(type) : std::nullopt);
  });
  if (budget_.estimates_noise()) return;
  if (info(type).bits == 16 && std::max(working_.unit, working_.sum_unit) <= 0x1p-24) limit_lean(scale, bias);
}

// In a 16-bit type a wrong epsilon hides within each element's rounding, but not in all of them together.
void Standardization::limit_lean(const Tensor& scale, const Tensor& bias) const {
  const Tensor& y = budget_.node().result(0).tensor();
  const Tensor inverse = inverse_deviation();
  const Tensor z = each([](double x, double mean, double k) { return (x - mean) * k; }, x_.value, exact.mean, inverse);
  Standardization certain = *this;
  certain.x_.errors.reset();
  const auto by_epsilon = [](double value, double k, double gamma) { return value * gamma * k * k; };
  const Tensor scaled = converted(each(std::multiplies(), converted(z, y.type()), scale), y.type());
  const Tensor stepwise = stored_as(converted(each(std::plus(), scaled, bias), y.type()), ElementType::kFloat64);
  const auto shaped = [&](const Tensor& t) { return Array<double>(t.reshaped(y.shape())); };
  budget_.limit_lean(0, {shaped(each(by_epsilon, z, inverse, scale)),
                         shaped(certain.output_error(Figure{true}, scale, bias, std::nullopt)), shaped(stepwise)});
}

}  // namespace assay
