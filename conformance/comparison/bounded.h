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
  bool has_other_shape = false;  // which it may have, so that its values were not compared
};

// How many elements carry a demand. An output whose very shape is open counts as one at least.
struct Demand {
  // Where there are no elements, their number was demanded.
  double judged() const { return elements == 0 ? 1 : static_cast<double>(demanded) / elements; }
  void operator+=(const Demand& other) {
    demanded += other.demanded;
    elements += other.elements;
  }

  int64_t demanded = 0;
  int64_t elements = 0;
};

// The test of the mean square, as others can repeat it: over the elements whose `spread` is finite, the root mean
// square of min(|value - centre| / spread, cap) may not exceed `limit`.
struct MeanSquareTest {
  Array<double> spread;
  double cap;
  double limit;
};

// Holds a backend's value to a derived bound: each element, then the mean square, majority, bias and lean of all.
BoundVerdict check_bound(const Value& got, const BoundedOutput& bound);

Demand demand_of(const BoundedOutput& bound);

// For a numeric or complex tensor that has such a test.
std::optional<MeanSquareTest> mean_square_test(const BoundedOutput& bound);

// The relative error that is just too much for the median element of a floating output. Infinite if there is none.
// The test of the mean square catches a smaller one, if it `is_shared` by all the elements.
double smallest_caught_error(const BoundedOutput& bound, bool is_shared);

bool is_same_bound(const BoundedOutput& a, const BoundedOutput& b);

// Admits what an rtol and atol do, too.
BoundedOutput widened_to(const Tolerance& tolerance, BoundedOutput bound);

// For each element of a numeric tensor, or each part of a complex one, how far a correct result may lie from the
// rounded exact one.
Array<double> absolute_tolerance(const BoundedOutput& bound);

// The same bound around a stored value, if that lies outside it: a case is judged by what it stores.
BoundedOutput centred_on(const Value& stored, BoundedOutput bound);

}  // namespace assay
