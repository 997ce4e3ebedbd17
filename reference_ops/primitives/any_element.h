#pragma once

#include <algorithm>
#include <array>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {

// Whether `holds` for some element as a double. It widens a block at a time, since the tensor may be a large weight.
template <class F>
bool any_element(const Tensor& tensor, const F& holds) {
  std::array<double, 512> block;
  for (int64_t start = 0; start < tensor.size(); start += std::ssize(block)) {
    const std::span values(block.data(), std::min(std::ssize(block), tensor.size() - start));
    read(tensor, start, values);
    if (vectorized([=] { return std::ranges::count_if(values, holds); }) > 0) return true;
  }
  return false;
}

}  // namespace assay
