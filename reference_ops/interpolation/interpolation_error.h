#pragma once

#include "reference_ops/bounds/error_budget.h"

// The error model of the operators that sample input 0 between its elements. A backend's coordinates are rounded, so it
// samples a little to the side, and may touch elements that we do not: errors are shares of the plane's largest value.
namespace assay {

// The greatest magnitude along `axes`, which are kept with length 1. NaN if any value is.
Tensor largest_magnitudes(const Tensor& x, const Ints& axes);
// The axes after batch and channel.
Ints spatial_axes(const Tensor& x);

struct Filter {
  static Filter linear(int64_t axes);
  static Filter cubic(int64_t axes, double coefficient);

  double gain;   // the most that the magnitudes of its weights add up to
  double slope;  // the most that a sample moves with its coordinate, for values of magnitude 1
  double terms;
};

// Allows for interpolating with `filter`, at coordinates whose errors add up to `displacement`. That, and `largest`
// and `uncertain`, the greatest magnitude and uncertainty in each plane, broadcast to the output.
void allow_interpolation(ErrorBudget& budget, const Filter& filter, const Tensor& displacement, const Tensor& largest,
                         const Tensor& uncertain);
// The same for planes that run along `axes` of input 0.
void allow_interpolation(ErrorBudget& budget, const Filter& filter, const Tensor& displacement, const Ints& axes);

// For integers that are only picked, but may pass through float32 on their way.
void allow_integers_as_reals(ErrorBudget& budget);

// The greatest uncertainty of an input along `axes`.
Tensor largest_uncertainty(ErrorBudget& budget, int input, const Ints& axes);

// Whether float32 arithmetic on a coordinate and a modest length is exact.
bool is_round(double coordinate);

}  // namespace assay
