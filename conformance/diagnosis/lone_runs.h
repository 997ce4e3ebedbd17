#pragma once

#include "conformance/diagnosis/batched_run.h"
#include "reference_ops/bounds/derive.h"

// What can be learnt by running single nodes in double precision on the values that a backend showed.
namespace assay {

// `shown`, with each result of 16 to `bits` bits as precise as a backend may have kept it between nodes.
Feeds kept_wider(const BatchedRun& run, Feeds shown, int bits);

// A node's error over that of an honest kernel, whether or not it is within its bound. 0 if that cannot be told.
double inaccuracy(const BatchedRun& run, int position, const Feeds& shown, const BoundSettings& settings);

}  // namespace assay
