#pragma once

#include "conformance/comparison/model_bounds.h"

// Sampled bounds cost many runs of the model, so a golden keeps them.
namespace assay {

// One sequence of tensors. Empty for bounds that are cheap to derive again, for those that check a distribution, and
// for outputs that are not tensors.
std::optional<Value> pack_bounds(const ModelBounds& bounds);
// Throws if the value is not what `pack_bounds` gives.
ModelBounds unpack_bounds(const Value& packed);

}  // namespace assay
