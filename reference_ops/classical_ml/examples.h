#pragma once

#include "reference_ops/base/tensor.h"

namespace assay {

// [N, F], a row for each example. A vector is one example.
Tensor as_examples(const Tensor& x);

// A tensor whose elements, read as doubles, lie on the same side of any float32 threshold as the model's values do.
Tensor comparable(const Tensor& x);

}  // namespace assay
