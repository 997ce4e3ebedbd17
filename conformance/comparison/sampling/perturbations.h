#pragma once

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/value.h"

// The ways, other than noise, in which a perturbed run changes a value. Runs 2k and 2k + 1 share a seed, and move each
// element in opposite directions.
namespace assay {

// What decides an element's draw: its position, or its unperturbed value, so that equal values fare alike.
class Keys {
 public:
  explicit Keys(uint64_t seed) : seed_(seed) {}
  Keys(uint64_t seed, const Tensor& values);

  uint64_t operator[](int64_t i) const;

 private:
  uint64_t seed_;
  Array<const double> values_;
};

// Some steps jump only at one point, which a push would cross but never meet: a cast to bool at zero, a tie between
// values that saturate at one, a test for equality. In these runs a value that can reach such a point lands on it.
inline bool meets_points(int run) { return run % 4 == 3; }

// Moves each element by one to two times its distance, up or down. Integers stay within their type.
Tensor pushed(const Tensor& x, const Array<double>& distances, const Keys& keys, int run);

// `x`, broadcast with `other`, and given its values where `is_near` is not zero.
Tensor made_equal(const Tensor& x, const Tensor& other, const Array<double>& is_near);

// Moves each integer by just `steps(i)`, up or down.
Tensor stepped(const Tensor& x, FunctionRef<double(int64_t)> steps, const Keys& keys, int run);

inline constexpr int kOpenTrials = 11;
inline constexpr int kFirstNanTrial = 9;

// Gives the elements that ONNX leaves open other values than `centre` has: near and far ones, on either side, and the
// small numbers that are valid as indices. A negative `trial` gives them those of `centre`. An element is open where
// `allowed` is infinite, or everywhere without it.
Value with_other_values(const Value& x, const Value& centre, const Array<double>* allowed, bool may_be_nan,
                        uint64_t seed, int trial);

// For elements that are open in this run alone, and so get only one other value: as far from ours as can be.
Tensor with_far_values(const Tensor& x, const Array<double>* allowed, int run);

}  // namespace assay
