#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/window.h"

namespace assay {

enum class AutoPad { kNotSet, kSameUpper, kSameLower, kValid };

AutoPad read_auto_pad(const Node& node);

// The axes after batch and channel.
Shape spatial_shape(const Tensor& tensor);

// An attribute with `count` entries, none less than `least`; all `fallback` where it is absent.
Ints read_per_axis(const Node& node, std::string_view name, int64_t count, int64_t least, int64_t fallback);

// Reads strides, dilations, pads, auto_pad and ceil_mode, as far as the operator has them, and sizes the output.
Window read_window(const Node& node, const Shape& input, const Shape& kernel);

}  // namespace assay
