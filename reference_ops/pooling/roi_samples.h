#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Where RoiAlign samples one region along one axis.
struct RoiSamples {
  // `axis` is 0 for rows and 1 for columns; `rois` is the node's input, unrounded.
  RoiSamples(const Node& node, const Array<const double>& rois, int64_t region, int axis);

  double coordinate(int64_t bin, int64_t sample) const { return start + (bin + (sample + 0.5) / per_bin) * bin_size; }

  int64_t length;  // of the input
  int64_t bins;
  int64_t per_bin;
  double start;
  double bin_size;
};

}  // namespace assay
