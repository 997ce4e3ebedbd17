#pragma once

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/lanes.h"

namespace assay {

enum class Extreme { kGreatest, kLeast };
enum class Tie { kFirst, kLast };

// Where a lane that is not empty has its greatest or least value. NaN is both, and the two zeros are equal.
template <Arithmetic T>
int64_t extreme_position(std::span<const T> lane, Extreme extreme, Tie tie) {
  const auto find = [&](const auto& matches) -> int64_t {
    if (tie == Tie::kFirst) return std::find_if(lane.begin(), lane.end(), matches) - lane.begin();
    return lane.rend() - std::find_if(lane.rbegin(), lane.rend(), matches) - 1;
  };
  T best{};
  if constexpr (std::is_same_v<T, double>) {
    best = extreme == Extreme::kGreatest ? maximum(lane) : minimum(lane);
    if (std::isnan(best)) return find([](double value) { return std::isnan(value); });
  } else {
    best = extreme == Extreme::kGreatest ? std::ranges::max(lane) : std::ranges::min(lane);
  }
  return find([best](T value) { return value == best; });
}

}  // namespace assay
