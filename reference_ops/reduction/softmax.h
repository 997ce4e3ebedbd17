#pragma once

#include <span>

// The softmax family's formulas for one lane. `x` and `y` have the same length, and may be the same.
namespace assay {

// All NaN where the greatest value is not finite, as in a row that is masked out entirely.
void softmax_lane(std::span<const double> x, std::span<double> y);
void log_softmax_lane(std::span<const double> x, std::span<double> y);

double log_sum_exp(std::span<const double> x);

}  // namespace assay
