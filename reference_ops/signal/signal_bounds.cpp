#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference_ops/bounds/noise.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"

namespace assay {
namespace {

using bound_terms::each;

using enum ElementType;

// For each transform along `axis` of the output, the sum of its terms' magnitudes or squares. That is the first bin of
// the transform of those.
Tensor sum_of_terms(const ErrorBudget& budget, const std::vector<int>& factors, int64_t axis, bool squares) {
  std::vector<std::pair<int, Tensor>> inputs;
  for (const int i : factors) {
    const Array<const double> x = budget.input(i);
    // A window is real, as is a signal that lacks the axis for its parts.
    const int64_t parts = i == 0 && x.rank() + 1 >= budget.exact().rank() ? x.dim(-1) : 1;
    const Array<double> terms(x.shape());
    for (int64_t k = 0; k < x.size(); ++k) terms[k - k % parts] += squares ? x[k] * x[k] : std::fabs(x[k]);
    inputs.emplace_back(i, terms);
  }
  return slice_axis(slice_axis(budget.evaluate(inputs), axis, 0, 1), -1, 0, 1);
}

// Covers the plain sum as well as a fast transform, whose errors spread evenly over the bins.
void allow_transform(ErrorBudget& budget, const std::vector<int>& factors, int64_t axis, double length, double normal) {
  const Array<const double> exact = budget.exact();
  if (exact.size() == 0) return;
  // The passes of a fast transform, and of the three in Bluestein's, round whatever the length.
  const double steps = length + 24, u = budget.sum_unit();
  const double of_product = factors.size() > 1 ? rounding_unit(exact.type()) : 0;
  // The angle 2 pi k n / N, or a chirp's pi n^2 / N, may be rounded before whole turns are taken off.
  const double of_angle = 2 * std::numbers::pi * length * budget.unit();
  const auto worst = [=, limit = budget.overflow() / (4 * length * normal)](double size) {
    return size <= limit ? (u * steps + 3 * of_angle + of_product) * size : INFINITY;
  };
  // Over all bins and terms, the root mean square of the angles is a third of the largest. So this part is a standard
  // deviation already, and no envelope of one.
  const double of_usual_angle = of_angle / 3 / (budget.estimates_noise() ? kNoiseShare : 1);
  const auto typical = [=](double size, double square, double value) {
    if (std::isinf(worst(size))) return double{INFINITY};
    return (2 * u * std::sqrt(steps) + of_usual_angle + of_product) * std::sqrt(std::fabs(square) / normal) +
           u * steps * std::fabs(value) / 4;
  };
  const Tensor sizes = sum_of_terms(budget, factors, axis, false);
  budget.allow(0, each(worst, sizes), each(typical, sizes, sum_of_terms(budget, factors, axis, true), exact));
}

void dft(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int64_t axis = node.has_input(2) ? node.input_integer(2) : node.integer_or("axis", -2);
  const auto length = static_cast<double>(
      node.has_input(1) ? node.input_integer(1) : std::max(node.input(0).dim(axis), budget.exact().dim(axis)));
  allow_transform(budget, {0}, axis, length, node.flag("inverse") ? length : 1);
  // The factor 1 / N may be held in the operand's type. It then leans one way, so this must pass the 2 ULP
  // within which a bias counts as truncation.
  if (node.flag("inverse")) {
    const auto error = [unit = rounding_unit(node.input(0).type())](double value) { return 4 * unit * value; };
    budget.allow(0, each(error, budget.exact()));
  }
}

void stft(ErrorBudget& budget) {
  const auto length = static_cast<double>(budget.exact().dim(2) * (budget.node().flag("onesided") ? 2 : 1));
  allow_transform(budget, budget.node().has_input(2) ? std::vector{0, 2} : std::vector{0}, 2, length, 1);
}

// The function bodies compute in float32 for every output type, with angles up to 4 pi and constants of six digits.
void window(ErrorBudget& budget) {
  const Node& node = budget.node();
  const double alpha = node.real_or("alpha", 0.5), beta = node.real_or("beta", 0.5);
  const double error = 32 * 0x1p-24 * (std::fabs(alpha) + std::fabs(beta));
  const Array<const double> exact = budget.exact();
  if (is_floating(exact.type())) return budget.allow(0, make_scalar(kFloat64, error));
  const auto period = static_cast<double>(exact.size() - (node.flag("periodic") ? 0 : 1));
  const Array<double> near_step(exact.shape());
  for (int64_t n = 0; n < exact.size(); ++n) {
    // In a fixed window, truncation leaves 1 only at the peak, from which it falls faster than the square of the
    // distance.
    const double value = alpha - beta * math::cospi(2 * n / period);
    const bool near = node.has("alpha") ? std::trunc(value - error) != std::trunc(value + error)
                                        : std::fabs(n / period - 0.5) < std::sqrt(error);
    near_step[n] = near ? std::ceil(error) : 0;
  }
  budget.allow(0, near_step);
}

// A band whose corners lie within rounding of a bin's edge may take either bin.
void mel_weight_matrix(ErrorBudget& budget) {
  constexpr double kCornerHertz = 700;
  const Node& node = budget.node();
  const Array<const double> exact = budget.exact();
  const Array<double> by_band(Shape{exact.dim(1)});
  std::ranges::fill(by_band, is_floating(exact.type()) ? 2 * 0x1p-24 : 0);
  for (const double sign : {-1, 1}) {
    const auto moved = [&](int i) {
      budget.uncertainty(i);
      const double hertz = node.input_real(i);
      const double reach = std::max(16 * 0x1p-24, 2 * rounding_unit(node.input(i).type())) * (kCornerHertz + hertz);
      return std::pair(i, make_scalar(kFloat64, hertz == 0 && i == 3 ? 0 : std::max(hertz + sign * reach, 0.0)));
    };
    const Array<const double> other = budget.evaluate({moved(3), moved(4)});
    for (int64_t k = 0; k < exact.size(); ++k) {
      if (other[k] != exact[k]) by_band[k % by_band.size()] = 1;
    }
  }
  budget.allow(0, by_band);
}

const BoundRules kSignal([](BoundRules& rules) {
  rules.add({"DFT"}, dft);
  rules.add({"STFT"}, stft);
  rules.add({"HannWindow", "HammingWindow", "BlackmanWindow"}, window);
  rules.add({"MelWeightMatrix"}, mel_weight_matrix);
});

}  // namespace
}  // namespace assay
