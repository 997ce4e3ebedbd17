#pragma once

#include "reference_ops/base/value.h"

// Measures of how far one value is from another. Values that are not numeric tensors of one shape measure 0.
namespace assay {

bool is_numeric_tensor(const Value& value);
// A floating tensor of 16 to `bits` bits.
bool is_narrow(const Value& value, int bits = 16);

struct Extremes {
  bool is_finite() const { return !has_nan && !has_infinity; }

  double largest = 0;  // of the finite magnitudes
  bool has_nan = false;
  bool has_infinity = false;
};

Extremes extremes_of(const Value& value);

// The largest finite error over the largest magnitude.
double relative_error(const Value& got, const Value& want);

// The error's root mean square over that of `want`. An element that is finite on one side only counts as lost, and one
// that is an attention mask's "minus infinity" on both sides does not count.
double relative_noise(const Value& got, const Value& want);

}  // namespace assay
