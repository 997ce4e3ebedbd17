#pragma once

#include "reference_ops/core/stages.h"

// The activations that onnxruntime's fused operators end in.
namespace assay {

// Appends the one that the node's attribute 'activation' names, if any. Its parameters are in 'activation_params', or
// in 'activation_alpha' and the like; those that are missing have the standard operator's defaults.
void add_activation(const Node& node, Stages& stages);

// Whether that activation is discontinuous.
inline bool activation_jumps(const Node& node) { return node.string_or("activation", "") == "ThresholdedRelu"; }

// Multiplies a result of type `type` by a constant.
Stage scaling(ElementType type, double factor);

// Gelu, FastGelu, BiasGelu and QuickGelu of com.microsoft.
Stages gelu_stages(const Node& node);

}  // namespace assay
