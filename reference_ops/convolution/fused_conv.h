#pragma once

#include "reference_ops/core/stages.h"

namespace assay {

// activation(Conv(X, W, B) + Z)
Stages fused_conv_stages(const Node& node);

}  // namespace assay
