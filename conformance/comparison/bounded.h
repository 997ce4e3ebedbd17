#pragma once

#include "conformance/comparison/compare.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

inline constexpr Tolerance kEqual{.rtol = 0, .atol = 0};

struct BoundVerdict {
  std::optional<Mismatch> mismatch;
  double worst_ratio = 0;  // the largest error over its bound
  // Each element's error over its bound, where the output is a numeric tensor of the right shape.
  std::optional<Array<double>> excess;
};

// Holds a backend's value to a derived bound: each element, then the mean square, majority, bias and lean of all.
BoundVerdict check_bound(const Value& got, const BoundedOutput& bound);

// Whether any values at all would pass.
bool demands_nothing(const BoundedOutput& bound);

// Admits what an rtol and atol do, too.
BoundedOutput widened_to(const Tolerance& tolerance, BoundedOutput bound);

// For each element of a numeric tensor, how far a correct result may lie from the rounded exact one.
Array<double> absolute_tolerance(const BoundedOutput& bound);

// The same bound around a stored value, if that lies outside it: a case is judged by what it stores.
BoundedOutput centred_on(const Value& stored, BoundedOutput bound);

}  // namespace assay
