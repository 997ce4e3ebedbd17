#pragma once

#include "reference_ops/primitives/lanes/weighted_sums.h"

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

  bool divides_by_scale() const { return transform != Transform::kCrop && transform != Transform::kAlignCorners; }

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
  double start = 0;
  double end = 1;
  bool is_resizable = false;
  // What a coordinate is rounded to where it feeds a step: float32 if it comes from a float32 scale or region.
  ElementType step_type = ElementType::kFloat64;
};

// Where in the input an output position lies.
double source_coordinate(const ResizeRule& rule, const ResizeAxis& axis, int64_t position);

// Each output position as a sum of input positions. One outside the cropped input has no terms.
WeightedSums resize_sums(const ResizeRule& rule, const ResizeAxis& axis);

}  // namespace assay
