#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// NonMaxSuppression's rows of (batch, class, box), one after another. `overlap_shift` is added to the intersection over
// union of any two boxes that meet, which shows whether the selection hangs on rounding.
Ints select_boxes(const Node& node, double overlap_shift = 0);

}  // namespace assay
