#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// Integers that order numbers ascending. The two zeros are equal; NaN equals NaN and comes after infinity.
namespace assay {

inline constexpr uint64_t kNanKey = ~uint64_t{0};

inline uint64_t sort_key(uint64_t value) { return value; }
inline uint64_t sort_key(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
inline uint64_t sort_key(double value) {
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return std::isnan(value) ? kNanKey : sort_key(bits ^ (bits >> 63 & INT64_MAX));
}

}  // namespace assay
