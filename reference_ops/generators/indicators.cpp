// Tensors of one value, with another at a few places.
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/generators/generate.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

void eye_like(Node& node) {
  const Tensor& x = node.input(0);
  require(x.rank() == 2, "the input must be a matrix, not of shape ", x.shape());
  const Tensor one = make_scalar(dtype_or(node, x.type()), 1.0);
  Tensor y = Tensor::zeros(one.type(), x.shape());
  const int64_t k = std::clamp(node.integer("k"), -x.dim(0), x.dim(1));
  const int64_t row = std::max<int64_t>(-k, 0);
  const int64_t column = std::max<int64_t>(k, 0);
  const int64_t count = std::min(x.dim(0) - row, x.dim(1) - column);
  if (count > 0) copy_box({count}, one, {0, {0}}, y, {row * x.dim(1) + column, {x.dim(1) + 1}});
  node.output(std::move(y));
}

// Casts to int64. What does not fit becomes the lowest value, which is neither a class nor a depth.
Array<int64_t> as_int64(const Node& node, const Tensor& tensor) {
  const Tensor declared = rounded(tensor);
  Array<int64_t> result(clone(declared, ElementType::kInt64));
  if (is_signed(tensor.type())) return result;
  const Array<const double> reals = widen<double>(declared);
  bool overflowed = false;
  for (int64_t i = 0; i < reals.size(); ++i) {
    if (std::abs(reals[i]) < 0x1p63) continue;
    result[i] = INT64_MIN;
    overflowed = true;
  }
  if (overflowed) node.unspecified("an index that is NaN or does not fit int64 selects no class");
  return result;
}

void one_hot(Node& node) {
  const Tensor& values = node.input(2);
  require(values.size() == 2, "input 'values' must hold two elements, not shape ", values.shape());
  if (values.rank() != 1) node.deviation("input 'values' is not a vector");
  require(node.input(1).size() == 1, "input 'depth' must hold one element, not shape ", node.input(1).shape());
  const int64_t depth = as_int64(node, node.input(1))[0];
  require(depth >= 0, "input 'depth' is negative or does not fit int64");

  Shape shape = node.input(0).shape();
  const int64_t axis = normalize_axis(node.integer("axis"), std::ssize(shape) + 1);
  const int64_t inner = element_count(shape, axis, std::ssize(shape));
  shape.insert(shape.begin() + axis, depth);
  Tensor y = extract(values, shape, {0, Ints(shape.size(), 0)});

  // Each index becomes the offset of its element, or -1.
  const Array<int64_t> offsets = as_int64(node, node.input(0));
  const int64_t lowest = node.version() < 11 ? 0 : -depth;
  for (int64_t i = 0; i < offsets.size(); ++i) {
    const int64_t index = offsets[i];
    const bool selects = index >= lowest && index < depth;
    offsets[i] = selects ? (i / inner * depth + normalize_index(index, depth)) * inner + i % inner : -1;
  }
  scatter_runs(broadcast_to(values.part(1, {}), {offsets.size()}), offsets.span(), 1, y);
  node.output(std::move(y));
}

const Family kIndicators("constants", [](Registry& registry) {
  registry.add("EyeLike", 9, eye_like);
  registry.add("OneHot", 9, one_hot);
  registry.declare({"EyeLike"}, {.shape_only = {0}});
  registry.declare({"OneHot"}, {.copies = {2}, .step = true, .shapes = {1}});
});

}  // namespace
}  // namespace assay
