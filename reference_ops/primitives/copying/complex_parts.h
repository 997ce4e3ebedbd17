#pragma once

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/tensor.h"

namespace assay {

// The same buffer with a last axis of two: the real and the imaginary part. `as_complex` undoes it.
Tensor as_real_pairs(const Tensor& x);
Tensor as_complex(const Tensor& pairs);

// Applies a map that is linear over the reals: to `x` itself, or, if it is complex, to its real and its imaginary part.
Tensor map_real_parts(const Tensor& x, FunctionRef<Tensor(const Tensor& part, bool imaginary)> linear_map);

}  // namespace assay
