#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// How Resize samples, whatever the axis.
struct ResizeRule {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Transform {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCrop,
    kHalfPixelForNearest
  };
  enum class Nearest { kPreferFloor, kPreferCeil, kFloor, kCeil, kTowardsTheFinerGrid };

  Mode mode = Mode::kNearest;
  Transform transform = Transform::kAsymmetric;
  Nearest nearest = Nearest::kTowardsTheFinerGrid;
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
};

struct ResizeAxis {
  int64_t input;
  int64_t output;
  // The scale is kept as a fraction, so that coordinates that lie exactly on a tie stay there.
  double scale_numerator = 1;
  double scale_denominator = 1;
  bool scale_is_given = false;  // as a float32, not derived from sizes
  double start = 0;
  double end = 1;
};

// Output position p is the sum of weights[i] * input[sources[i]] for i in [firsts[p], firsts[p + 1]).
// A position outside the cropped input has no terms.
struct ResizeTaps {
  Ints firsts = {0};
  Ints sources;
  std::vector<double> weights;
};

ResizeTaps resize_taps(const ResizeRule& rule, const ResizeAxis& axis);

}  // namespace assay
