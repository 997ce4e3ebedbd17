#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "conformance/json.h"
#include "reference_ops/base/error.h"

namespace assay {

// The library's own conversion would take 1.5 for 1, and wrap what does not fit.
template <std::signed_integral T>
T integer_of(const Json& json) {
  const auto is_small_and_whole = [](double value) { return std::fabs(value) < 0x1p31 && value == std::trunc(value); };
  const bool fits = json.is_number_unsigned()  ? std::in_range<T>(json.get<uint64_t>())
                    : json.is_number_integer() ? std::in_range<T>(json.get<int64_t>())
                                               : json.is_number_float() && is_small_and_whole(json.get<double>());
  if (!fits) invalid(to_line(json).substr(0, 60), " is not a whole number of ", 8 * sizeof(T), " bits");
  return json.get<T>();
}

}  // namespace assay
