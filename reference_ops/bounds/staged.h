#pragma once

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/core/stages.h"

namespace assay {

// Allows the first output each stage's own error, carried through the later stages. A backend may round the result of
// any stage to its type.
void allow_stages(ErrorBudget& budget, const Stages& stages);

// The rule for an operator whose kernel is `run_stages`.
template <Stages (*kStagesOf)(const Node&)>
void staged_rule(ErrorBudget& budget) {
  allow_stages(budget, kStagesOf(budget.node()));
}

}  // namespace assay
