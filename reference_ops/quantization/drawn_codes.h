#pragma once

#include "reference_ops/recipes/draft.h"

// For the recipes of quantized operators. Each function sets input `i`.
namespace assay {

inline void draw_scale(Draft& draft, int i, const Shape& shape, double about) {
  const ElementType type = draft.type(i);
  draft.parameter(
      i, is_integer(type) ? draft.ordinary(type, shape, 1, 4) : draft.ordinary(type, shape, about / 2, about * 2));
}

// int32 codes have no zero point but 0, and floating ones seldom do.
inline void draw_zero_point(Draft& draft, int i, const Shape& shape) {
  const ElementType type = draft.type(i);
  const double reach = is_integer(type) && type != ElementType::kInt32 ? 100 : 0;
  draft.parameter(i, draft.ordinary(type, shape, -reach, reach));
}

inline void draw_codes(Draft& draft, int i, const Shape& shape) {
  const double reach = is_integer(draft.type(i)) ? 1e5 : 6;
  draft.fill(i, shape, -reach, reach);
}

}  // namespace assay
