#pragma once

#include <span>

#include "reference_ops/primitives/functions/wide_real.h"

namespace assay {

enum class Centre { kMean, kZero };

// The statistics of one lane. They are taken on values multiplied by `scale`, a power of two that is 1 unless the
// squares would leave double's range.
struct Moments {
  double mean = 0;         // not scaled
  double mean_square = 0;  // of the scaled deviations
  double scale = 1;
};

// Writes the scaled deviations of `x` from its centre to `y`, which does not overlap it. Squares too small to count
// beside `epsilon` are left to underflow.
Moments deviations(std::span<const double> x, std::span<double> y, Centre centre, double epsilon);

struct Standardized {
  double mean;
  WideReal variance;
  double inverse_deviation;  // 1 / sqrt(variance + epsilon)
};

// y = (x - centre) / sqrt(variance + epsilon)
Standardized standardize(std::span<const double> x, std::span<double> y, Centre centre, double epsilon);

// Whether adding it can bring a product that overflows back into range.
inline bool can_undo_overflow(double bias) { return std::fabs(bias) > 0x1p960; }

// y = y * scale + bias
void scale_and_shift(std::span<double> y, double scale, double bias);

}  // namespace assay
