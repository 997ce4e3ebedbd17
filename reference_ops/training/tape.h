#pragma once

#include <deque>
#include <functional>

#include "reference_ops/core/node.h"

// Reverse-mode differentiation in float64. Derivatives are computed on the tape too, so they can be differentiated.
namespace assay {

class Tape;

// A tensor on a tape.
struct Variable {
  const Tensor& value() const;
  const Shape& shape() const { return value().shape(); }

  Tape* tape = nullptr;
  int64_t index = 0;
};

class Tape {
 public:
  // Given the gradient of a result, gives that of one of its operands, in the operand's shape.
  using Pullback = std::function<Variable(Variable result, Variable gradient, size_t operand)>;

  // A tensor of any numeric type that depends on nothing.
  Variable constant(const Tensor& value);
  Variable record(Tensor value, std::vector<Variable> operands, Pullback pullback);

  // Where `other`, which differs from the variable by rounding alone, has another sign, the variable takes its value.
  void adopt_signs(Variable variable, const Tensor& other);

  // The derivatives of the sum of the elements of `y`.
  std::vector<Variable> gradients(Variable y, const std::vector<Variable>& xs);

  // Set by a derivative that was asked for where there is none.
  bool met_kink = false;

 private:
  friend struct Variable;

  struct Entry {
    Tensor value;
    std::vector<Variable> operands;
    Pullback pullback;
  };

  std::deque<Entry> entries_;
};

// Whether `apply_operator` takes this operator of the default domain.
bool is_differentiable(std::string_view op);

// Runs an operator's kernel, and records how to differentiate it.
Variable apply_operator(std::string_view op, const std::vector<Variable>& operands,
                        const decltype(NodeSpec::attributes)& attributes = {});

}  // namespace assay
