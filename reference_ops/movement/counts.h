#pragma once

#include "reference_ops/base/tensor.h"

namespace assay {

// The elements of a tensor of any numeric type as integers. The first opset gave counts the data's floating type; a
// fraction is an error.
Ints whole_numbers(const Tensor& tensor);

// Requires a length in [0, steps] for each entry of the batch.
void check_sequence_lengths(const Ints& lengths, int64_t batch, int64_t steps);

}  // namespace assay
