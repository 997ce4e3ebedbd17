#pragma once

#include <algorithm>
#include <array>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/node.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

// The type that attribute 'dtype' names.
inline ElementType dtype_or(const Node& node, ElementType fallback) {
  return node.has("dtype") ? element_type_from_number(node.integer("dtype")) : fallback;
}

// Fills `result` with `next(0)`, `next(1)`, ..., called in that order on this thread.
template <class F>
Tensor generate(Tensor result, const F& next) {
  constexpr int64_t kBlock = 512;
  std::array<decltype(next(0)), kBlock> block;
  for (int64_t begin = 0; begin < result.size(); begin += kBlock) {
    check_time();
    const int64_t count = std::min(kBlock, result.size() - begin);
    for (int64_t i = 0; i < count; ++i) block[i] = next(begin + i);
    write(std::span(block.data(), count), result, begin);
  }
  return result;
}

}  // namespace assay
