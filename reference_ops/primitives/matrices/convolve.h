#pragma once

#include "reference_ops/primitives/windows/window.h"

namespace assay {

// Convolves input [N, C, ...] with weights [M, C / groups, ...] into result [N, M, ...], adding `bias` [M] if given.
// Each element has the bits of the matrix product, whose terms run over channels and, within each, over taps.
Tensor convolve(Tensor result, const Tensor& input, const Tensor& weights, const Tensor* bias, const Window& window,
                int64_t groups);

}  // namespace assay
