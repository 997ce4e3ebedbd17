#include <algorithm>

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/windows/window_scatter.h"

namespace assay {
namespace {

// `columns` is [N, C, taps * positions].
Tensor add_blocks(Tensor result, const Tensor& columns, const Window& window) {
  const WindowScatter scatter(window);
  return with_ring(columns.type(), [&]<class T>() {
    const auto add = [&](int64_t, std::span<const T> blocks, std::span<T> image) {
      std::ranges::fill(image, 0);
      scatter.add(blocks.data(), image.data());
    };
    return map_lanes<T, T>(result, columns, Lanes(columns.shape(), 2), add);
  });
}

// Strings have no sum, but blocks that do not overlap need none.
Tensor place_strings(const Shape& shape, const Tensor& columns, const Window& window) {
  const auto image_of = [&](const Ints& values) {
    return to_integers(
        add_blocks(Tensor(ElementType::kInt64, shape), make_vector(values).reshaped(columns.shape()), window));
  };
  const Ints counts = image_of(Ints(columns.size(), 1));
  require(std::ranges::max(counts) <= 1, "blocks of strings overlap, and strings cannot be added");
  Ints sources = image_of(count_up(columns.size()));
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = counts[i] == 0 ? -1 : sources[i];
  Tensor result(ElementType::kString, shape);
  gather_runs(columns, sources, 1, result);
  return result;
}

void col2im(Node& node) {
  const Tensor& input = node.input(0);
  const Shape image = node.input_integers(1);
  require(!image.empty() && std::ranges::min(image) >= 0, "'image_shape' is ", image,
          ", but must have at least one dimension and no negative ones");
  const Window window = read_window(node, image, node.input_integers(2));
  const int64_t taps = element_count(window.kernel_shape());
  const int64_t blocks = element_count(window.output_shape());
  require(input.rank() == 3 && input.dim(1) % taps == 0 && input.dim(2) == blocks, "an input of shape ", input.shape(),
          " does not hold ", blocks, " blocks of ", taps, " elements");
  const Shape channels = {input.dim(0), input.dim(1) / taps};
  const Shape shape = joined(channels, image);
  if (element_count(shape) == 0) return node.output(Tensor::like(input, shape));

  const Tensor columns = input.reshaped(joined(channels, {taps * blocks}));
  if (input.type() == ElementType::kString) return node.output(place_strings(shape, columns, window));
  node.output(map_real_parts(
      columns, [&](const Tensor& part, bool) { return add_blocks(node.allocate(part.type(), shape), part, window); }));
}

const Family kCol2Im("convolution", [](Registry& registry) {
  registry.add("Col2Im", 18, col2im);
  registry.declare({"Col2Im"}, {.shapes = {1, 2}});
});

}  // namespace
}  // namespace assay
