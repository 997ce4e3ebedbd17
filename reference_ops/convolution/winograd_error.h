#pragma once

#include "reference_ops/bounds/error_budget.h"

namespace assay {

// Adds what Winograd's method loses to the bound of a Conv node, if backends use that method for its shape.
void allow_winograd(ErrorBudget& budget);

}  // namespace assay
