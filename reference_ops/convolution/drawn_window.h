#pragma once

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/recipes/draft.h"

// For the recipes of operators that slide a window.
namespace assay {

int64_t draw_spatial_rank(Draft& draft);
// 0 in an empty case.
int64_t draw_batch(Draft& draft);

// Sets strides, and dilations and pads if asked. Every window meets the input.
Window draw_window(Draft& draft, int64_t rank, bool padded, bool dilated);
// The same, with automatic padding at times, which leaves the output's size to the operator.
Window draw_padded_window(Draft& draft, bool dilated = true);
// Whether `ceil_mode` may be set.
bool may_round_up(const Draft& draft, const Window& window);

}  // namespace assay
