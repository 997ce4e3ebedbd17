// Operators that put the same elements in another order.
#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/counts.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

void transpose_axes(Node& node) {
  const Tensor& data = node.input(0);
  Ints reversed = count_up(data.rank());
  std::ranges::reverse(reversed);
  const Ints permutation = node.integers_or("perm", std::move(reversed));
  if (std::ranges::any_of(permutation, [](int64_t axis) { return axis < 0; })) {
    node.deviation("attribute 'perm' has a negative axis, which is counted from the end");
  }
  node.output(transpose(data, permutation));
}

// An image of [batch, channels, height, width], and the side of the squares that move.
struct Blocks {
  explicit Blocks(const Node& node) : side(positive_integer(node, "blocksize")) {
    const Shape& shape = node.input(0).shape();
    require(shape.size() == 4, "the input must have 4 dimensions, not shape ", shape);
    area = checked_multiply(side, side);
    batch = shape[0];
    channels = shape[1];
    height = shape[2];
    width = shape[3];
  }

  int64_t side, area, batch, channels, height, width;
};

void depth_to_space(Node& node) {
  const auto [side, area, batch, channels, height, width] = Blocks(node);
  require(channels % area == 0, channels, " channels do not divide into blocks of ", side, " x ", side);
  const Tensor& x = node.input(0);
  const int64_t depth = channels / area;
  const Tensor moved = node.choice_index("mode", {"DCR", "CRD"}) == 0
                           ? transpose(x.reshaped({batch, side, side, depth, height, width}), {0, 3, 4, 1, 5, 2})
                           : transpose(x.reshaped({batch, depth, side, side, height, width}), {0, 1, 4, 2, 5, 3});
  node.output(moved.reshaped({batch, depth, checked_multiply(height, side), checked_multiply(width, side)}));
}

void space_to_depth(Node& node) {
  const auto [side, area, batch, channels, height, width] = Blocks(node);
  require(height % side == 0 && width % side == 0, "an image of ", height, " x ", width,
          " does not divide into blocks of ", side, " x ", side);
  const Tensor blocks = node.input(0).reshaped({batch, channels, height / side, side, width / side, side});
  const Shape shape = {batch, checked_multiply(channels, area), height / side, width / side};
  const bool depth_first = node.version() < 28 || node.choice_index("mode", {"DCR", "CRD"}) == 0;
  node.output(transpose(blocks, depth_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}).reshaped(shape));
}

void reverse_sequence(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t batch_axis = node.integer("batch_axis");
  const int64_t time_axis = node.integer("time_axis");
  require((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
          "of 'batch_axis' and 'time_axis', one must be 0 and the other 1");
  require(x.rank() >= 2, "the input must have 2 or more dimensions, not shape ", x.shape());
  const Ints lengths = node.input_integers(1);
  check_sequence_lengths(lengths, x.dim(batch_axis), x.dim(time_axis));
  if (x.size() == 0) return node.output(x);

  const Ints strides = row_major_strides(x.shape());
  check_memory(x.size() / strides[1], sizeof(int64_t));
  Ints sources(x.size() / strides[1]);
  for_each_index({x.dim(0), x.dim(1)}, [&](const Ints& index, int64_t flat) {
    const int64_t entry = index[batch_axis];
    const int64_t step = index[time_axis];
    const int64_t mirrored = step < lengths[entry] ? lengths[entry] - 1 - step : step;
    sources[flat] = entry * strides[batch_axis] + mirrored * strides[time_axis];
  });
  Tensor y = Tensor::like(x, x.shape());
  gather_runs(x, sources, strides[1], y);
  node.output(std::move(y));
}

const Family kRearrange("rearrangement", [](Registry& registry) {
  registry.add("Transpose", 1, transpose_axes);
  registry.add("DepthToSpace", 1, depth_to_space);
  registry.add("SpaceToDepth", 1, space_to_depth);
  registry.add("ReverseSequence", 10, reverse_sequence);
  registry.declare({"Transpose", "DepthToSpace", "SpaceToDepth"}, {.copies = {0}});
  registry.declare({"ReverseSequence"}, {.copies = {0}, .lengths = {1}});
});

}  // namespace
}  // namespace assay
