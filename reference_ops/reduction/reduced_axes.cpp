#include "reference_ops/reduction/reduced_axes.h"

#include <algorithm>

#include "reference_ops/primitives/copy.h"

namespace assay {

Reduction plan_reduction(const Tensor& data, const Ints& axes, bool keep_dims) {
  Ints reduced = normalize_axes(axes, data.rank());
  std::ranges::sort(reduced);
  Ints kept;
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(reduced, axis);
    if (!is_reduced) kept.push_back(axis);
    if (!is_reduced || keep_dims) shape.push_back(is_reduced ? 1 : data.shape()[axis]);
  }
  if (!reduced.empty() && reduced.back() - reduced.front() + 1 == std::ssize(reduced)) {
    return {data, Lanes(data.shape(), reduced.front(), reduced.back() + 1), shape};
  }
  const Tensor arranged = transpose(data, joined(kept, reduced));
  return {arranged, Lanes(arranged.shape(), std::ssize(kept), data.rank()), shape};
}

Reduction plan_reduction(const Node& node) {
  const Tensor& data = node.input(0);
  Ints axes = node.has_input(1) ? node.input_integers(1) : node.integers_or("axes", {});
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = count_up(data.rank());
  return plan_reduction(data, axes, node.flag("keepdims"));
}

}  // namespace assay
