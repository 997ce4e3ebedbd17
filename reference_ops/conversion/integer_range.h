#pragma once

#include "reference_ops/base/element_type.h"

namespace assay {

// Whether a real number lies in the range of an integer type. NaN does not.
inline bool is_in_range(double value, ElementType type) {
  // The largest value of a 64-bit type rounds up to a power of two, which adding 1 then leaves as it is.
  return value >= static_cast<double>(lowest_integer(type)) && value < static_cast<double>(largest_integer(type)) + 1;
}

}  // namespace assay
