#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/windows/window.h"

namespace assay {

enum class AutoPad { kNotSet, kSameUpper, kSameLower, kValid };

AutoPad read_auto_pad(const Node& node);

// The axes after batch and channel.
Shape spatial_shape(const Tensor& tensor);

// An attribute with `count` entries, none less than `least`; all `fallback` where it is absent.
Ints read_per_axis(const Node& node, std::string_view name, int64_t count, int64_t least, int64_t fallback);

// How many input positions a window spans.
int64_t extent(const Window::Axis& axis);

// Reads strides, dilations and pads. The output is left unsized.
Window read_window_steps(const Node& node, const Shape& input, const Shape& kernel);

// Sets the padding that `auto_pad` calls for, which `pads` must not contradict.
void pad_automatically(const Node& node, Window::Axis& axis, int64_t begin, int64_t total);

// Reads strides, dilations, pads, auto_pad and ceil_mode, as far as the operator has them, and sizes the output.
Window read_window(const Node& node, const Shape& input, const Shape& kernel);

}  // namespace assay
