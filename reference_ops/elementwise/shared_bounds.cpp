#include "reference_ops/elementwise/shared_bounds.h"

#include <cmath>

#include "reference_ops/primitives/map.h"

namespace assay {

void allow_each(ErrorBudget& budget, FunctionRef<double(double, double)> error) {
  const Array<const double> exact = budget.exact();
  // Beside an infinity or NaN the formulas for an error have no meaning, and the result is demanded as it is.
  const auto where_finite = [=](double x, double r) { return std::isfinite(r) && std::isfinite(x) ? error(x, r) : 0; };
  budget.allow(0,
               map<double, double, double>(Array<double>(exact.shape()), where_finite, budget.node().input(0), exact));
}

void lift_unspecified(ErrorBudget& budget, FunctionRef<bool(double, double)> is_open) {
  if (!budget.met_unspecified()) return;
  const Array<const double> exact = budget.exact();
  const auto lift = [=](double x, double r) { return is_open(x, r) ? INFINITY : 0; };
  budget.allow(0, map<double, double, double>(Array<double>(exact.shape()), lift, budget.node().input(0), exact));
  budget.covers_unspecified();
}

void ignore_uncertainty(ErrorBudget& budget) {
  for (int i = 0; i < budget.node().input_count(); ++i) budget.uncertainty(i);
}

void allow_either_side(ErrorBudget& budget) {
  for (int i = 0; i < budget.node().input_count(); ++i) {
    const std::optional<Array<double>>& delta = budget.uncertainty(i);
    if (!delta) continue;
    const auto result_at = [&](double steps) {
      const auto move = [=](double x, double half_step) { return x + steps * half_step; };
      return budget.evaluate(
          {{i, map<double, double, double>(Array<double>(delta->shape()), move, budget.input(i), *delta)}});
    };
    // One half step toward zero flushes a subnormal; two reach a neighbour.
    Tensor widest = Array<double>(budget.exact().shape());
    for (const double steps : {-2, -1, 1, 2}) {
      const auto widen_gap = [](double gap, double moved, double r) { return std::fmax(gap, std::fabs(moved - r)); };
      widest = map<double, double, double, double>(Array<double>(widest.shape()), widen_gap, widest, result_at(steps),
                                                   budget.exact());
    }
    budget.allow(0, widest);
  }
}

}  // namespace assay
