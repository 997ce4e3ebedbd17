#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// One of the functions that a recurrent operator applies to its gates, with the clipping of its input.
struct Activation {
  enum class Kind {
    kRelu,
    kTanh,
    kSigmoid,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus
  };

  Kind kind;
  double alpha = 0;
  double beta = 0;
  std::optional<double> clip;

  Activation unclipped() const { return {kind, alpha, beta, std::nullopt}; }

  // In place.
  void operator()(std::span<double> values) const;
};

// `defaults` are those of one direction; the result has those of each direction in turn.
std::vector<Activation> read_activations(const Node& node, const std::vector<std::string>& defaults,
                                         int64_t directions);

}  // namespace assay
