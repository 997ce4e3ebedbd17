#pragma once

#include "reference_ops/core/node.h"

// CDist of com.microsoft, whose metrics are those of scipy.spatial.distance with their default parameters.
namespace assay {

// Where the rounding errors of a metric come from.
enum class DistanceError {
  kRelative,       // sums of terms of one sign
  kSquare,         // |a|^2 - 2 a.b + |b|^2, which cancels
  kRootOfSquare,   // the root of that
  kFromOne,        // 1 minus a cosine
  kRootOfEntropy,  // the root of a sum of logarithms, which cancels
};

// The rows of both inputs, in the coordinates in which the metric is plain.
struct Points {
  Array<double> a, b;
  DistanceError error;
  // By how much the change of coordinates may magnify a rounding.
  double conditioning = 1;
};

Points read_points(const Node& node);

}  // namespace assay
