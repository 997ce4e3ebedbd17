#pragma once

#include "reference_ops/core/node.h"

// What the two loss operators share. A sample is one element of the targets.
namespace assay {

inline constexpr int64_t kIgnored = -1;

// The class of each sample, or kIgnored.
Ints target_classes(const Node& node);

// Each sample's value at its class, from a tensor in the shape of the scores; 0 where it is ignored.
Array<const double> at_targets(const Tensor& per_class, const Ints& targets);

// Each sample's weight; 0 where it is ignored.
Array<double> sample_weights(const Node& node, const Ints& targets);

}  // namespace assay
