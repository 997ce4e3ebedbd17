#pragma once

#include "reference_ops/core/function_ref.h"
#include "reference_ops/core/tensor.h"

namespace assay {

// Applies a map that is linear over the reals: to `x` itself, or, if it is complex, to its real and its imaginary part.
Tensor map_real_parts(const Tensor& x, FunctionRef<Tensor(const Tensor& part, bool imaginary)> linear_map);

}  // namespace assay
