#pragma once

#include "reference_ops/core/stages.h"

namespace assay {

// activation(Gemm(A, B, C))
Stages fused_gemm_stages(const Node& node);
// alpha * MatMul(A, B), with the operands' axes rearranged.
Stages fused_mat_mul_stages(const Node& node);

}  // namespace assay
