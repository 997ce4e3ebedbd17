#pragma once

#include "reference_ops/primitives/lanes/lanes.h"

// Where a lane that is not empty has its greatest or least value. NaN is both, and the two zeros are equal.
namespace assay {

enum class Extreme { kGreatest, kLeast };
enum class Tie { kFirst, kLast };

int64_t extreme_position(std::span<const double> lane, Extreme extreme, Tie tie);

// Fills `positions` with one for each lane, and says whether any lane has a NaN.
bool find_extremes(const Tensor& input, const Lanes& lanes, Extreme extreme, Tie tie, const Array<int64_t>& positions);

}  // namespace assay
