#pragma once

#include "reference_ops/attention/layer.h"

namespace assay {

// The masks of MultiHeadAttention, Attention and QAttention of com.microsoft: input `mask_input`, in any of its forms,
// input `bias_input`, and attribute `unidirectional`. `past_length` of the layer's keys come from a cache.
void read_vendor_masks(const Steps& steps, int mask_input, std::optional<int> bias_input, int64_t past_length,
                       AttentionLayer& layer);

}  // namespace assay
