#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// The support vectors of a node, in groups, with its kernel function and its rows of coefficients.
class SupportVectors {
 public:
  SupportVectors(const Node& node, Ints group_sizes, int64_t coefficient_rows);

  // Element [n, g, r] is the sum, over the vectors v of group g, of coefficients[r, v] * kernel(x[n], v).
  Array<double> weighted_sums(const Tensor& x) const;

 private:
  enum class Function { kLinear, kPolynomial, kRadial, kSigmoid };

  // Of each example with each vector.
  Tensor kernel_values(const Tensor& x) const;

  Ints group_sizes_;
  int64_t coefficient_rows_;
  Function function_;
  double gamma_ = 0;
  double coef0_ = 0;
  double degree_ = 0;
  Array<const double> columns_;  // [features, vectors]
  Tensor coefficients_;
};

// For an SVMClassifier, which without them is a linear model.
bool has_support_vectors(const Node& node);

}  // namespace assay
