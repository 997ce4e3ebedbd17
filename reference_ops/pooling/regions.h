#pragma once

#include "reference_ops/core/node.h"

// What the operators that pool over regions of interest share.
namespace assay {

// Checks that input 0 is a floating [N, C, H, W] and input 1 is [regions, `columns`], and gives the result's shape.
Shape pooled_regions_shape(const Node& node, int64_t columns, const Ints& bins);

// Checks a region's batch index.
int64_t image_of_region(double index, int64_t images);

}  // namespace assay
