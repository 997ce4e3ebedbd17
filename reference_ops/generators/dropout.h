#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// The share of its elements that a Dropout node drops; 0 outside training.
double dropout_ratio(const Node& node);

}  // namespace assay
