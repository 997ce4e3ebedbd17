#include "reference_ops/conversion/cast_bounds.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/conversion/integer_range.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

void allow_result_with(ErrorBudget& budget, int i, const std::vector<Tensor>& replacements) {
  const Array<const double> exact = budget.exact();
  const Array<double> gaps(exact.shape());
  for (const Tensor& replacement : replacements) {
    const Array<const double> other = budget.evaluate({{i, replacement}});
    for (int64_t k = 0; k < exact.size(); ++k) {
      if (other[k] == exact[k] || (std::isnan(other[k]) && std::isnan(exact[k]))) continue;
      const double gap = std::fabs(other[k] - exact[k]);
      gaps[k] = std::isnan(gap) ? INFINITY : std::max(gaps[k], gap);
    }
  }
  if (std::ranges::any_of(gaps, [](double gap) { return gap > 0; })) budget.allow(0, gaps);
}

void allow_uncertain_first_input(ErrorBudget& budget) {
  if (!budget.uncertainty(0)) return;
  const Array<const double> x = budget.input(0);
  const Array<double>& delta = *budget.uncertainty(0);
  // Before a step the kernel rounds its input again, which would undo a move by half a unit.
  const ElementType to = budget.node().result(0).tensor().type();
  const double reach = is_floating(to) && info(to).bits > 8 ? 1 : 2;
  std::vector<Tensor> ends;
  for (const double sign : {-1, 1}) {
    const Array<double> end(x.shape());
    for (int64_t k = 0; k < x.size(); ++k) {
      end[k] = x[k] + sign * (delta[k] == std::fabs(x[k]) ? 1 : reach) * delta[k];
    }
    ends.push_back(end);
  }
  allow_result_with(budget, 0, ends);
}

void leave_open(ErrorBudget& budget, FunctionRef<bool(double)> open) {
  budget.covers_unspecified();
  if (!budget.met_unspecified()) return;
  const Array<double> lifted(budget.node().input(0).shape());
  std::ranges::transform(budget.input(0), lifted.begin(), [&](double x) { return open(x) ? INFINITY : 0.0; });
  budget.allow(0, lifted);
}

namespace {

void cast(ErrorBudget& budget) {
  const Tensor& x = budget.node().input(0);
  const ElementType to = budget.node().result(0).tensor().type();
  budget.uncertainty(1);  // CastLike reads only its type
  if (!is_numeric(to)) budget.uncertainty(0);
  if (!is_numeric(to) || !is_numeric(x.type())) {
    // Text is commonly read as a float32 or a double, and rounded again.
    if (is_floating(to) && info(to).bits <= 32) budget.elementwise(1);
    return;
  }
  allow_uncertain_first_input(budget);
  // The text does not forbid going by way of float32.
  if (is_floating(to) && info(to).bits < 32 && info(x.type()).bits >= 32 && x.type() != ElementType::kFloat32) {
    const Tensor twice = converted(converted(x, ElementType::kFloat32), ElementType::kFloat64);
    allow_result_with(budget, 0, {twice});
  }
  leave_open(budget, [to](double value) {
    if (to == ElementType::kFloat8E8M0) return std::signbit(value);
    if (!is_integer(to)) return std::isnan(value);
    const double whole = info(to).bits < 8 ? std::nearbyint(value) : std::trunc(value);
    return !is_in_range(whole, to);
  });
}

const BoundRules kCast([](BoundRules& rules) {
  rules.add({"Cast", "CastLike"}, cast);
  rules.add({"BitCast"}, [](ErrorBudget& budget) {
    budget.uncertainty(0);
    if (!budget.met_unspecified()) return;
    // A byte other than 0 and 1 is no bool.
    const Tensor& x = budget.node().input(0);
    const Array<double> open(x.shape());
    const Tensor stored = rounded(x);
    for (int64_t i = 0; i < x.size(); ++i) open[i] = *stored.bytes(i) > std::byte{1} ? 1 : 0;
    budget.lift_demand(open);
    budget.covers_unspecified();
  });
});

}  // namespace
}  // namespace assay
