#pragma once

#include "reference_ops/core/node.h"

// What the operators that pool over regions of interest share.
namespace assay {

// Checks that input 0 is a floating [N, C, H, W] and input 1 is [regions, `columns`], and gives the result's shape.
Shape pooled_regions_shape(const Node& node, int64_t columns, const Ints& bins);

// Checks a region's batch index.
int64_t image_of_region(double index, int64_t images);

struct Bin {
  int64_t begin, end;

  bool operator==(const Bin&) const = default;
};

// MaxRoiPool's bins, as in Fast R-CNN: a region runs between its rounded ends, both included, and each bin
// takes every element that it touches.
std::vector<Bin> split_axis(const Node& node, double from, double to, int64_t count, int64_t length,
                            bool& hangs_on_rounding);

}  // namespace assay
