#pragma once

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/composites/tracked.h"

namespace assay {

// The arithmetic that fused operators are made of. Each operator is written once in these steps. Its kernel takes the
// values, which stay unrounded. Its bound rule takes the same steps, which then also carry the errors of a backend that
// stores every intermediate result in the operands' type.
class Steps {
 public:
  explicit Steps(const Node& node) : node_(node) {}
  explicit Steps(ErrorBudget& budget) : node_(budget.node()), budget_(&budget) {}

  const Node& node() const { return node_; }
  // Null in a kernel.
  ErrorBudget* budget() const { return budget_; }

  Tracked input(int i) const;
  // The same, refused unless it has this shape.
  Tracked input(int i, std::string_view name, const Shape& shape) const;

  // These broadcast, and give the type of their last operand. The terms may be added in any order.
  Tracked sum(const std::vector<Tracked>& terms) const;
  Tracked product(const Tracked& a, const Tracked& b) const;

  enum class Weights { kInputsByOutputs, kOutputsByInputs };
  // The rows of `x`, along its last axis, times a matrix.
  Tracked linear(const Tracked& x, const Tracked& weights, Weights layout) const;
  // A sum of `terms` products, plus a bias from which a backend may start that sum.
  Tracked with_bias(const Tracked& products, const Tracked& bias, int64_t terms) const;

  // In a bound rule: allows an output the errors of the operand that it is.
  void allow(int output, const Tracked& result) const;

 private:
  const Node& node_;
  ErrorBudget* budget_ = nullptr;
};

// The error of storing a value in a floating type: infinite if it overflows, and never less than an underflow.
struct StorageError {
  explicit StorageError(ElementType type);
  double operator()(double value) const {
    const double size = value < 0 ? -value : value;
    return size <= largest ? unit * size + underflow : __builtin_inf();
  }

  double unit, underflow, largest;
};

}  // namespace assay
