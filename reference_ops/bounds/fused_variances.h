#pragma once

#include <deque>

#include "reference_ops/bounds/error_budget.h"

namespace assay {

// Exporters spell a normalization out as mean((x - mean(x))^2). A backend may fuse those nodes into
// LayerNormalization, whose definition takes the variance as mean(x^2) - mean(x)^2, and so errs by a share of the
// squared mean. This follows the values of a run to find such variances.
class FusedVariances {
 public:
  // To be given each node that computes, once it has run, with the noise of its first output. See `estimate_noise`.
  void add_noise(const Node& node, double worst_order, Allowance& noise);

 private:
  enum class Role { kMean, kDeviations, kSquares };
  struct Followed {
    Role role;
    Tensor value;
    Tensor mean;
  };

  std::optional<Tensor> mean_behind(const Tensor& value, Role role) const;

  std::deque<Followed> recent_;
};

}  // namespace assay
