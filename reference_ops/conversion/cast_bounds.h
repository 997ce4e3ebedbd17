#pragma once

#include "reference_ops/bounds/error_budget.h"

// For operators whose first output is a monotonic function of their first input, element by element, with steps.
namespace assay {

// Admits what the kernel gives with `replacement` for input `i`. Where that changes nothing, the output stays exact.
void allow_result_with(ErrorBudget& budget, int i, const std::vector<Tensor>& replacements);

// Admits the results at both ends of the first input's uncertainty.
void allow_uncertain_first_input(ErrorBudget& budget);

// Makes no demand on the elements whose first input is `open`, and on those alone.
void leave_open(ErrorBudget& budget, FunctionRef<bool(double)> open);

}  // namespace assay
