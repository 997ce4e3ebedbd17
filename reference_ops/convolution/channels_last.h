#pragma once

#include <algorithm>

#include "reference_ops/primitives/copying/copy.h"

// Between the standard layout [N, C, ...] and the layout [N, ..., C] of some vendors' operators.
namespace assay {

inline Tensor to_channels_first(const Tensor& x) {
  require(x.rank() >= 3, "shape ", x.shape(), " has no spatial axis");
  Ints order = count_up(x.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(x, order);
}

inline Tensor to_channels_last(const Tensor& x) {
  Ints order = count_up(x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(x, order);
}

}  // namespace assay
