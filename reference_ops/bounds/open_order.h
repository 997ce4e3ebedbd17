#pragma once

#include "reference_ops/base/shape.h"
#include "reference_ops/bounds/readings.h"

namespace assay {

// The numbers below `count`, in the order that a reading of a `kAnyOrder` point stands for. Drawn orders differ from
// one `lane` to the next.
Ints open_order(int reading, int64_t count, int64_t lane = 0);

}  // namespace assay
