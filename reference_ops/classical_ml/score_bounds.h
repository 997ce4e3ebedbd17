#pragma once

#include "reference_ops/bounds/variant.h"

namespace assay {

// A model's scores before `post_transform`, [N, E], and how far they may be off.
struct RawScores {
  Array<const double> exact;
  Array<double> worst;
  Array<double> typical;
};

// The output of a classifier or regressor that holds its scores.
int score_output(const ErrorBudget& budget);

// Its node without the transform.
Variant untransformed(const ErrorBudget& budget);

// Carries the errors through the transform, allows them, and gives the worst case.
Array<double> allow_scores(ErrorBudget& budget, const RawScores& raw);

// The same for a classifier whose highest score wins. Where no score is clearly the highest, any label passes.
void allow_scores_and_labels(ErrorBudget& budget, const RawScores& raw);

// Lifts the demand from the labels of the rows for which `is_doubtful(row)` holds.
void allow_labels(ErrorBudget& budget, FunctionRef<bool(int64_t)> is_doubtful);

}  // namespace assay
