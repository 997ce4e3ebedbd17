#pragma once

#include "reference_ops/core/node.h"

// Average pooling of `x` [N, C, ...], of any numeric type. The result is float64, so it is not yet rounded.
namespace assay {

// Under AveragePool's attributes, as far as the node has them.
Tensor average_pool(const Node& node, const Tensor& x);
Tensor global_average_pool(const Node& node, const Tensor& x);

}  // namespace assay
