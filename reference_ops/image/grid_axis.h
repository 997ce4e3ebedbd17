#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/lanes/weighted_sums.h"

namespace assay {

// How GridSample reads one axis of its input.
class GridAxis {
 public:
  enum class Mode { kLinear, kNearest, kCubic };
  enum class Padding { kZeros, kBorder, kReflection };
  static constexpr double kCubicCoefficient = -0.75;

  GridAxis(const Node& node, int64_t length);

  Mode mode() const { return mode_; }
  int64_t length() const { return length_; }

  // A grid value in units of elements. NaN where it names no place: NaN itself, or infinity to be reflected.
  double coordinate(double normalized) const;
  // Replaces `terms` by the elements that make up the sample at a coordinate.
  void terms_at(double coordinate, std::vector<WeightedSums::Term>& terms) const;

 private:
  // The element that stands at a position, which may be outside; -1 for a zero.
  int64_t padded(int64_t position) const;

  int64_t length_;
  Mode mode_;
  Padding padding_;
  bool align_corners_;
  int64_t period_;  // of the reflections
  ElementType step_type_;
};

}  // namespace assay
