#pragma once

#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/fold.h"
#include "reference_ops/primitives/map.h"

// The terms in which rules are written.
namespace assay::bound_terms {

inline constexpr double kNoDemand = HUGE_VAL;

// A rule works out each error twice: at its worst, and as a root mean square.
struct Figure {
  bool typical;
  double lean = 1;  // how far sums of equal terms are covered

  // The roundings, each of the whole sum's size, that a sum of like signs loses. They add like a random walk, except
  // where equal terms make them lean one way.
  double steps(double terms) const {
    return std::min(terms, typical ? std::sqrt(terms) + lean * terms / 4 : terms) + 2;
  }
  // The share of an input's uncertainty that is used.
  double share() const { return typical ? 0.6 : 1; }
};

template <class F>
void allow_both(ErrorBudget& budget, int output, const F& error) {
  if (!budget.node().wants_output(output)) return;
  const Shape& shape = budget.node().result(output).tensor().shape();
  if (budget.estimates_noise()) return budget.allow(output, error(Figure{true, budget.worst_order()}).reshaped(shape));
  budget.allow(output, error(Figure{false}).reshaped(shape), error(Figure{true}).reshaped(shape));
}

inline Tensor real(double value) { return make_scalar(ElementType::kFloat64, value); }

// `formula` on each element of operands that broadcast.
template <class F, class... Operands>
Tensor each(const F& formula, const Operands&... operands) {
  Shape shape;
  ((shape = broadcast_shapes(shape, operands.shape())), ...);
  return map<double, std::conditional_t<true, double, Operands>...>(Tensor(ElementType::kFloat64, shape), formula,
                                                                    operands...);
}

// The axes stay, with size 1.
inline Tensor total(const Tensor& x, const Ints& axes) { return fold<double>(x, axes, Fold::kSum); }
inline Tensor total_of_squares(const Tensor& x, const Ints& axes) {
  return total(each([](double value) { return value * value; }, x), axes);
}

// An input's uncertainty, as zeros where it has none. The rule thereby takes on its effect.
inline Tensor uncertainty_of(ErrorBudget& budget, int input) {
  const auto& delta = budget.uncertainty(input);
  return delta ? Tensor(*delta) : Tensor::zeros(ElementType::kFloat64, budget.node().input(input).shape());
}

// Below it, an honest intermediate may be flushed to zero.
inline double underflow(const ErrorBudget& budget) { return budget.unit() < 0x1p-24 ? 0x1p-1022 : 0x1p-126; }

}  // namespace assay::bound_terms
