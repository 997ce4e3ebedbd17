#pragma once

#include <map>

#include "interpreter/model.h"

namespace assay {

using DimensionSizes = std::map<std::string, int64_t>;

// Gives each required input that `feeds` lacks a value that depends only on the seed and its name. Reals lie in
// [-1, 1). An index stays within the table that it looks up, and a mask hides nothing.
// A symbolic dimension takes its size from `sizes`, else from a given input, else it is 1.
void add_seeded_inputs(const onnx::ModelProto& model, uint64_t seed, DimensionSizes sizes, Feeds& feeds);

}  // namespace assay
