#pragma once

#include "reference_ops/core/tensor.h"

namespace assay {

// The elements of a tensor of any numeric type as integers. The first opset gave counts the data's floating type; a
// fraction is an error.
Ints whole_numbers(const Tensor& tensor);

}  // namespace assay
