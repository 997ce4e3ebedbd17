#include "reference_ops/pooling/max_unpool.h"

#include <algorithm>

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/overwriting.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// The pooling that is being undone, with the smallest input that gives the shape of `x`.
Window inverted_window(const Node& node, const Tensor& x) {
  const Shape pooled = spatial_shape(x);
  Window window = read_window_steps(node, pooled, read_per_axis(node, "kernel_shape", std::ssize(pooled), 1, 1));
  for (Window::Axis& axis : window.axes) {
    axis.output = axis.input;
    const int64_t padded = checked_add(checked_multiply(axis.output - 1, axis.stride), axis.kernel);
    axis.input = checked_add(padded, -checked_add(axis.pad_begin, axis.pad_end));
  }
  return window;
}

// Whether pooling a tensor of `shape` could have given these indices: each then lies in its own window.
bool lie_in_their_windows(const Ints& indices, const Shape& shape, const Window& window) {
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    int64_t index = indices[i];
    int64_t position = i;
    for (size_t a = window.axes.size(); a-- > 0;) {
      const Window::Axis& axis = window.axes[a];
      const int64_t tap = index % shape[2 + a] - (position % axis.output * axis.stride - axis.pad_begin);
      if (tap < 0 || tap >= axis.kernel) return false;
      index /= shape[2 + a];
      position /= axis.output;
    }
    if (index != position) return false;
  }
  return true;
}

// The shape that the indices count through. The text means the output's. The official data counts through the
// smallest shape and then pads it, so that reading is kept for indices that fit it and that no pooling would give.
Shape indexed_shape(const Node& node, const Ints& indices, const Shape& output, const Shape& smallest,
                    const Window& window) {
  const auto fits = [](int64_t inner, int64_t outer) { return inner > 0 && inner <= outer; };
  const bool can_pad = !indices.empty() && std::ranges::equal(smallest, output, fits) &&
                       std::ranges::max(indices) < element_count(smallest);
  if (!can_pad) return output;
  if (lie_in_their_windows(indices, output, window)) {
    constexpr std::string_view kPoint =
        "the indices refer to 'output_shape', as MaxPool's do; in ONNX's test data they refer to the default output "
        "shape";
    return node.reading(2, kPoint) == 0 ? output : smallest;
  }
  constexpr std::string_view kPoint =
      "the indices do not fit 'output_shape', so they refer to the default output shape, and the result is then padded";
  return node.reading(2, kPoint) == 0 ? smallest : output;
}

void max_unpool(Node& node) {
  const auto [shape, targets] = plan_unpooling(node);
  const Tensor& x = node.input(0);
  Tensor y = Tensor::zeros(x.type(), x.storage(), shape);
  overwrite_runs(node, x, targets, 1, y);
  node.output(y);
}

const Family kMaxUnpool("pooling", [](Registry& registry) {
  registry.add("MaxUnpool", 9, max_unpool);
  registry.declare({"MaxUnpool"}, {.copies = {0}, .shapes = {2}, .indices = {{.input = 1, .into = kNoInput}}});
});

}  // namespace

Unpooling plan_unpooling(const Node& node) {
  const Tensor& x = node.input(0);
  if (!is_numeric(x.type())) unsupported("cannot unpool elements of type ", x.type());
  require(node.input(1).shape() == x.shape(), "indices of shape ", node.input(1).shape(),
          " do not fit values of shape ", x.shape());
  Ints indices = to_integers(node.input(1));
  const Window window = inverted_window(node, x);
  const Shape smallest = joined({x.dim(0), x.dim(1)}, window.input_shape());
  Shape shape = node.has_input(2) ? node.input_integers(2) : smallest;
  if (shape.size() == window.axes.size()) {
    node.deviation("'output_shape' leaves out the batch and channel axes");
    shape = joined({x.dim(0), x.dim(1)}, shape);
  }
  require(shape.size() == smallest.size() && shape[0] == x.dim(0) && shape[1] == x.dim(1), "'output_shape' is ", shape,
          ", which does not fit values of shape ", x.shape());
  const int64_t size = element_count(shape);
  for (const int64_t index : indices) {
    require(index >= 0 && index < size, "index ", index, " is out of range for an output of shape ", shape);
  }

  const Shape indexed = shape == smallest ? shape : indexed_shape(node, indices, shape, smallest, window);
  if (indexed != shape) {
    const Ints strides = row_major_strides(shape);
    for (int64_t& index : indices) index = offset_of(unravel(index, indexed), strides);
  }
  return {shape, std::move(indices)};
}

}  // namespace assay
