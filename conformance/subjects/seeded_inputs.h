#pragma once

#include "conformance/subjects/input_roles.h"
#include "interpreter/model.h"

namespace assay {

// Gives each required input that `feeds` lacks a value that depends only on the seed and its name. Reals lie in
// [-1, 1). An index stays within the table that it looks up, a mask hides nothing, and a decoder's positions and
// lengths fit its cache. A symbolic dimension takes its size from `sizes`, else from a given input, else from a sum
// that it is part of, else it is guessed to be 1. Gives the names of the guessed ones.
std::vector<std::string> add_seeded_inputs(const onnx::ModelProto& model, uint64_t seed, const DimensionSizes& sizes,
                                           Feeds& feeds);

}  // namespace assay
