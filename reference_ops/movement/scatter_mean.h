#pragma once

#include "reference_ops/movement/addressing.h"

namespace assay {

// How many updates go to each element of a tensor of `shape`.
Array<int64_t> update_counts(const Shape& shape, const Runs& runs);

// Each element of `data`, averaged with the updates that address it. A mean of integers is exact, then rounded down.
Tensor scatter_mean(const Tensor& data, const Runs& runs, const Tensor& updates);

}  // namespace assay
