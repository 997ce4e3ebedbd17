#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Writes the runs that make up `updates` to the offsets of `result`. Where unlike ones meet, their order is open.
void overwrite_runs(const Node& node, const Tensor& updates, std::span<const int64_t> offsets, int64_t length,
                    Tensor& result);

}  // namespace assay
