#pragma once

#include "reference_ops/bounds/error_budget.h"

// For composites whose honest implementations store their intermediates in the operands' own type.
namespace assay {

// The relative error of one rounding to a floating type.
double rounding_unit(ElementType type);
double smallest_normal(ElementType type);

// |input i|, raised so that `rounding_unit` times it covers a rounding that underflows, a flushed subnormal, and the
// input's uncertainty.
Array<double> rounding_magnitudes(ErrorBudget& budget, int i);

}  // namespace assay
