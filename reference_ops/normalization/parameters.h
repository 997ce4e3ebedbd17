#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// The first input, which must be of a floating type and have at least `least_rank` axes.
const Tensor& floating_input(const Node& node, int64_t least_rank = 0);

// An input with one value for each channel, group or feature of `shape`. Axes of size 1 may differ, with a note.
Array<const double> parameter(const Node& node, int input, const Shape& shape);

// It sets the type of the saved statistics. The arithmetic is in double whatever it says.
ElementType stash_type(const Node& node);

}  // namespace assay
