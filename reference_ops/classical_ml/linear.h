#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// x * transpose(coefficients) + intercepts, unrounded, of shape [N, targets]. The coefficients are a vector that holds
// those of each target in turn. There may be one intercept for each target, one for all, or none.
Tensor linear_scores(const Tensor& x, const Tensor& coefficients, const Tensor& intercepts, int64_t targets);

// For a LinearClassifier with one label. Runtimes agree only if the label is 1 and the transform is NONE or LOGISTIC.
bool runtimes_agree_on_lone_label(const Node& node);

}  // namespace assay
