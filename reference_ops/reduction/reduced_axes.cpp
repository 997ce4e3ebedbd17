#include "reference_ops/reduction/reduced_axes.h"

#include <algorithm>

#include "reference_ops/primitives/copying/copy.h"

namespace assay {

Shape reduced_shape(const Shape& shape, const Ints& sorted_axes, bool keep_dims) {
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::ranges::binary_search(sorted_axes, axis);
    if (!is_reduced || keep_dims) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

ReductionPlan plan_reduction(const Tensor& data, const Ints& axes, bool keep_dims) {
  Ints reduced = normalize_axes(axes, data.rank());
  std::ranges::sort(reduced);
  const Shape shape = reduced_shape(data.shape(), reduced, keep_dims);
  const Ints all = count_up(data.rank());
  if (!reduced.empty() && reduced.back() - reduced.front() + 1 == std::ssize(reduced)) {
    return {data, Lanes(data.shape(), reduced.front(), reduced.back() + 1), shape, all};
  }
  const Ints kept = reduced_shape(all, reduced, false);
  const Ints order = joined(kept, reduced);
  const Tensor arranged = transpose(data, order);
  return {arranged, Lanes(arranged.shape(), std::ssize(kept), data.rank()), shape, order};
}

Ints reduced_axes(const Node& node) {
  const int64_t rank = node.input(0).rank();
  Ints axes = node.has_input(1) ? node.input_integers(1) : node.integers_or("axes", {});
  if (axes.empty() && !node.flag("noop_with_empty_axes")) return count_up(rank);
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  const auto repeats = std::ranges::unique(axes);
  if (!repeats.empty()) node.deviation("an axis is named twice, and is reduced once");
  axes.erase(repeats.begin(), repeats.end());
  return axes;
}

Tensor in_original_order(const Tensor& arranged, const ReductionPlan& plan) {
  Ints inverse(plan.order.size());
  for (int64_t axis = 0; axis < std::ssize(inverse); ++axis) inverse[plan.order[axis]] = axis;
  return transpose(arranged, inverse);
}

}  // namespace assay
