#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Whether a BatchNormalization node is in training mode, which its versions say in three ways.
bool normalizes_by_batch(const Node& node);

}  // namespace assay
