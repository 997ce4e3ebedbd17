#pragma once

#include "reference_ops/bounds/error_budget.h"

// What the rules of the elementwise operators have in common.
namespace assay {

// Allows `error(x, r)` for each element, where x is the first input and r the exact result.
void allow_each(ErrorBudget& budget, FunctionRef<double(double x, double r)> error);

// For a kernel whose notes concern single elements: makes no demand where `is_open(x, r)`, and holds the rest.
void lift_unspecified(ErrorBudget& budget, FunctionRef<bool(double x, double r)> is_open);

// For a selection: rounding its inputs first or its result afterwards comes to the same.
void ignore_uncertainty(ErrorBudget& budget);

// For a step: admits the results of each uncertain input's neighbours. The kernel rounds its inputs, so the usual move
// of half a unit would not show.
void allow_either_side(ErrorBudget& budget);

}  // namespace assay
