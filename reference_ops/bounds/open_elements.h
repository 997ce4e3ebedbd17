#pragma once

#include "reference_ops/bounds/error_budget.h"

// What rules use where ONNX leaves some elements open, or gives them a choice of values.
namespace assay {

// Turns a figure for each element of an output into one for each of its reals, which a complex element has two of.
Tensor for_each_part(const ErrorBudget& budget, const Tensor& figures, int output = 0);

// If the kernel made a note, it concerns only the elements whose exact value is open.
void lift_results(ErrorBudget& budget, FunctionRef<bool(double exact)> is_open, int output = 0);

// A key for each real of a tensor, rounded to its type. Values that a backend may give for one another share a key:
// all NaNs, and the zeros together with the subnormals that may be flushed.
Array<const uint64_t> value_keys(const Tensor& x);

// Elements that may have any of several values. Each pair is a position in the output and one in `values`.
struct Alternatives {
  Tensor values;
  std::vector<std::pair<int64_t, int64_t>> pairs;
};

// Demands that each of those elements has one of its values. `what` names them in the message.
void demand_one_of(ErrorBudget& budget, int output, const Alternatives& alternatives, const std::string& what);

// For a first output into which `updates` were written in an open order, each at its position in `targets`.
void demand_some_update(ErrorBudget& budget, const Tensor& updates, std::span<const int64_t> targets);

}  // namespace assay
