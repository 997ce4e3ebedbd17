#pragma once

#include <vector>

#include "reference_ops/base/tensor.h"

namespace assay {

// How far each element of a tensor lay from a centre over some runs. Its size does not depend on their number.
class Spread {
 public:
  // A complex tensor counts as pairs of reals. A string that differs lies infinitely far away.
  explicit Spread(const Tensor& centre);

  // False, and nothing is added, for a tensor of another type or shape.
  bool add(const Tensor& x);

  const Tensor& centre() const { return centre_; }
  int runs() const { return runs_; }
  bool has_moved() const { return largest_.size() > 0; }

  // The root mean square. Infinite where an infinity or NaN came or went.
  double deviation(int64_t i) const;
  double largest(int64_t i) const { return has_moved() ? largest_[i] : 0; }
  // Whether it either stayed or moved by one and the same amount, as a value does that lies at a step.
  bool is_two_valued(int64_t i) const;
  // How many independent errors the elements share: from 1, if they all move together, to their number.
  double degrees_of_freedom() const;

 private:
  Tensor centre_;
  int runs_ = 0;
  // Empty until an element has moved.
  Array<double> largest_;
  Array<double> magnitudes_;
  Array<double> squares_;
  // The errors of a few evenly spaced elements in the first few runs.
  int64_t stride_;
  std::vector<std::vector<double>> samples_;
};

// A value that the ratio of two estimates of one standard deviation exceeds with at most this probability.
double deviation_ratio_limit(double upper_freedom, double lower_freedom, double probability);

}  // namespace assay
