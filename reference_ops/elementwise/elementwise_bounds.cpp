#include <cmath>
#include <numeric>

#include "reference_ops/conversion/integer_range.h"
#include "reference_ops/elementwise/operands.h"
#include "reference_ops/elementwise/shared_bounds.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

BoundRule within(double ulps, double absolute = 0) {
  return [=](ErrorBudget& budget) { budget.elementwise(ulps, absolute); };
}

// Allows `error(a, b)` for each pair of operands.
template <class F>
void allow_each_pair(ErrorBudget& budget, const F& error) {
  const BinaryOperands in = binary_operands(budget.node());
  budget.allow(0, map<double, double, double>(Array<double>(in.shape), error, in.a, in.b));
}

// An uncertain argument may straddle a pole or a whole period, which its two ends do not show.
BoundRule periodic(double ulps, double absolute) {
  return [=](ErrorBudget& budget) {
    budget.elementwise(ulps, absolute);
    if (!budget.uncertainty(0)) return;
    const auto error = [](double delta, double r) { return delta * std::fmax(1, std::fabs(r)) > 0.5 ? INFINITY : 0; };
    budget.allow(0, map<double, double, double>(Array<double>(budget.exact().shape()), error, *budget.uncertainty(0),
                                                budget.exact()));
  };
}

// As (e^x ± e^-x) / 2, which overflows a little before the result does.
void hyperbolic(ErrorBudget& budget) {
  budget.elementwise(5, 4);
  allow_each(budget, [limit = budget.overflow() / 2](double, double r) {
    return std::fabs(r) > limit && std::fabs(r) / 2 <= limit ? INFINITY : 0;
  });
}

void erf(ErrorBudget& budget) {
  budget.elementwise(4, 4);
  if (is_floating(budget.node().input(0).type())) {
    // Abramowitz and Stegun's 1 - p(x)^-16 magnifies the rounding of p 16 times, and its four squarings as much again.
    const double share = 32 * budget.unit();
    if (!budget.estimates_noise()) allow_each(budget, [=](double, double r) { return share * (1 - std::fabs(r)); });
    return;
  }
  // Truncation gives 1 only once the real value has been rounded to it.
  allow_each(budget, [](double x, double) { return std::fabs(x) > 3 ? 1 : 0; });
  budget.covers_unspecified();
}

// As e^(y ln x), whose error grows with that exponent.
double power_error(double power, double unit) {
  return power == 0 ? 0 : unit * std::fabs(power) * (8 + 3 * std::fabs(math::log(std::fabs(power))));
}

void pow(ErrorBudget& budget) {
  const ElementType type = budget.node().input(0).type();
  const double u = budget.unit();
  budget.elementwise(0);
  if (is_floating(type)) return allow_each(budget, [=](double, double r) { return power_error(r, u); });
  const bool real_exponent = is_floating(budget.node().input(1).type());
  allow_each_pair(budget, [=](double x, double y) -> double {
    const double power = math::pow(x, y);
    const bool fits = is_in_range(power, type);
    if (!fits || (y < 0 && std::fabs(x) != 1)) return INFINITY;
    if (!real_exponent || (y == std::trunc(y) && std::fabs(power) * u <= 1)) return 0;
    const double error = power_error(power, u);
    return std::trunc(power + error) - std::trunc(power - error);
  });
  budget.covers_unspecified();
}

// The remainder is exact, but jumps by the divisor where uncertain operands straddle a multiple of it.
void mod(ErrorBudget& budget) {
  if (!budget.uncertainty(0) && !budget.uncertainty(1)) return;
  const auto delta = [&](int i) { return budget.uncertainty(i).value_or(Array<double>(Shape{})); };
  const auto error = [](double a, double b, double r, double delta_a, double delta_b) {
    const double shift = delta_a + (delta_b == 0 ? 0 : std::ceil(std::fabs(a / b)) * delta_b);
    if (shift == 0 || std::isnan(r)) return 0.0;
    const bool straddles = std::fabs(r) <= shift || std::fabs(b) - std::fabs(r) <= shift + delta_b;
    return straddles ? std::fabs(b) + delta_b : shift;
  };
  budget.allow(0, map<double, double, double, double, double, double>(Array<double>(budget.exact().shape()), error,
                                                                      budget.input(0), budget.input(1), budget.exact(),
                                                                      delta(0), delta(1)));
}

void sum_or_mean(ErrorBudget& budget) {
  std::vector<int> addends(budget.node().input_count());
  std::iota(addends.begin(), addends.end(), 0);
  if (addends.size() == 1 || (addends.size() == 2 && budget.node().spec().op == "Sum")) return budget.elementwise(0);
  budget.sum_of_products({}, addends, std::ssize(addends));
}

void step(ErrorBudget& budget) {
  allow_either_side(budget);
  lift_unspecified(budget, [](double x, double) { return std::isnan(x); });
}

void extremum(ErrorBudget& budget) {
  ignore_uncertainty(budget);
  lift_unspecified(budget, [](double, double r) { return std::isnan(r); });
}

void bit_shift(ErrorBudget& budget) {
  if (!budget.met_unspecified()) return;
  const int width = info(budget.node().input(0).type()).bits;
  allow_each_pair(budget, [=](double, double amount) { return amount < 0 || amount >= width ? INFINITY : 0; });
  budget.covers_unspecified();
}

const BoundRules kElementwise([](BoundRules& rules) {
  rules.exact({"Neg", "Abs", "Where", "Not", "And", "Or", "Xor", "BitwiseNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
               "IsNaN"});
  rules.add({"Add", "Sub", "Mul"}, within(0));
  // A product with the reciprocal is usual, as is a root by Newton's method.
  rules.add({"Div", "Reciprocal", "Sqrt"}, within(2.5));
  rules.add({"Exp"}, within(4));
  // Their texts demand small results in full, so there is no absolute allowance.
  rules.add({"Log1p", "Expm1"}, within(4));
  rules.add({"Asin", "Acos", "Atan"}, within(5));
  // These are often computed as a difference near their zero, or from a logarithm near 1.
  rules.add({"Log", "Tanh", "Asinh", "Acosh", "Atanh"}, within(4, 4));
  rules.add({"Sin", "Cos"}, periodic(4, 4));
  rules.add({"Tan"}, periodic(6, 4));
  rules.add({"Sinh", "Cosh"}, hyperbolic);
  rules.add({"Erf"}, erf);
  rules.add({"Pow"}, pow);
  rules.add({"Mod"}, mod);
  rules.add({"Sum", "Mean"}, sum_or_mean);
  rules.add({"Max", "Min", "Relu"}, extremum);
  rules.add({"Floor", "Ceil", "Round", "Sign", "IsInf", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"},
            step);
  rules.add({"BitShift"}, bit_shift);
});

}  // namespace
}  // namespace assay
