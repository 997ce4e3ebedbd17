#pragma once

#include <set>

#include "conformance/comparison/model_bounds.h"

namespace assay {

// Bounds from how far rounding moves the outputs of our own runs, whatever the model.
// `computed` names the feeds that a backend computed, and may hold more precisely than a 16-bit type shows.
ModelBounds measure_bounds(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                           const BoundSettings& settings, const std::set<std::string>& computed = {});

}  // namespace assay
