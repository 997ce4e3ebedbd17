#pragma once

#include "reference_ops/base/tensor.h"

namespace assay {

// The orders in which onnxruntime's CUDA kernels hold weights of 4 or 8 bits.
enum class CudaLayout { kSm80, kSm90 };

// The same codes line after line, still packed. `codes` holds `lines * length` of them.
Tensor from_cuda_layout(const Tensor& codes, int64_t lines, int64_t length, int bits, CudaLayout layout);

}  // namespace assay
