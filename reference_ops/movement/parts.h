#pragma once

#include <vector>

#include "reference_ops/base/tensor.h"

namespace assay {

// The lengths of the chunks that cover `size`: all are `chunk`, but the last may be shorter.
Ints chunk_lengths(int64_t size, int64_t chunk);

// Cuts a tensor into parts whose lengths must add up to the whole axis.
std::vector<Tensor> split_axis(const Tensor& tensor, int64_t axis, const Ints& lengths);

// Position `i` of the first axis, without a copy.
Tensor item_of(const Tensor& tensor, int64_t i);

}  // namespace assay
