#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// An input with one value for each channel, group or feature of `shape`. Axes of size 1 may differ, with a note.
Array<const double> parameter(const Node& node, int input, const Shape& shape);

}  // namespace assay
