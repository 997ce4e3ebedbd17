#pragma once

#include <string>
#include <string_view>

#include "reference_ops/base/tensor.h"

// Numpy's .npy format, versions 1 to 3.
namespace assay {

// Either byte order and either axis order; numbers, bool, and fixed-width text.
Tensor parse_npy(std::string_view bytes);

// A type that numpy lacks is widened to the nearest that it has: bfloat16 to float32, int4 to int8.
std::string serialize_npy(const Tensor& tensor);

}  // namespace assay
