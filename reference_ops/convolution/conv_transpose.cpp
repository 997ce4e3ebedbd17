#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/convolution/conv.h"
#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/windows/window_scatter.h"

namespace assay {
namespace {

// The product is made in tiles of about this size, which stay in the cache until they are scattered.
constexpr int64_t kTileRows = 192;
constexpr int64_t kTilePositions = 768;

// What becomes of an output that is asked to be longer than the input reaches.
enum class Surplus { kAtTheEnd, kAtBothEnds, kLeftOff };

Surplus read_surplus(const Node& node) {
  return static_cast<Surplus>(
      node.reading(3, "an output that is longer than the input can fill is extended at its end"));
}

// How much of `total` is cut from the start of an axis whose length was asked for.
int64_t leading_share(const Node& node, AutoPad auto_pad, int64_t total) {
  if (total < 0 && read_surplus(node) != Surplus::kAtBothEnds) return 0;
  const int64_t half = floor_divide(total, 2);
  if (auto_pad == AutoPad::kSameUpper || total % 2 == 0) return half;
  if (node.version() >= 11 || auto_pad == AutoPad::kSameLower) return total - half;
  return half + node.reading(2,
                             "the total padding is odd; the extra element is cropped from the end, although later "
                             "versions crop it from the start");
}

// The window of the convolution that is being transposed: its input is our output.
Window transposed_window(const Node& node, const Shape& input, const Shape& kernel) {
  const int64_t rank = std::ssize(input);
  Window window = read_window_steps(node, input, kernel);
  const Ints extra = read_per_axis(node, "output_padding", rank, 0, 0);
  const AutoPad auto_pad = read_auto_pad(node);
  Ints asked = node.integers_or("output_shape", {});
  if (std::ssize(asked) == rank + 2) {
    node.deviation("attribute 'output_shape' includes the batch and channel axes");
    asked.erase(asked.begin(), asked.begin() + 2);
  }
  require(asked.empty() || std::ssize(asked) == rank, "attribute 'output_shape' is ", asked, ", but needs ", rank,
          " values");

  for (int64_t i = 0; i < rank; ++i) {
    Window::Axis& axis = window.axes[i];
    if (extra[i] >= std::max(axis.stride, axis.dilation)) {
      node.deviation("attribute 'output_padding' is not less than the stride or the dilation");
    }
    axis.output = input[i];
    const int64_t reach = checked_add(checked_multiply(input[i] - 1, axis.stride), checked_add(extent(axis), extra[i]));
    if (asked.empty() && auto_pad == AutoPad::kNotSet) {
      axis.input = checked_add(reach, -checked_add(axis.pad_begin, axis.pad_end));
      require(axis.input >= 0, "attribute 'pads' removes more than the output's length of ", reach);
      continue;
    }
    axis.input = !asked.empty()                ? asked[i]
                 : auto_pad == AutoPad::kValid ? reach
                                               : checked_multiply(input[i], axis.stride);
    require(axis.input >= 0, "the output's length would be ", axis.input);
    if (asked.empty() && axis.input > reach && read_surplus(node) == Surplus::kLeftOff) axis.input = reach;
    const int64_t total = checked_add(reach, -axis.input);
    if (!asked.empty()) axis.pad_begin = axis.pad_end = 0;
    pad_automatically(node, axis, leading_share(node, auto_pad, total), total);
  }
  return window;
}

// Some consecutive positions of the input's first spatial axis.
struct Slab {
  int64_t first_position, positions;
  Window window;
};

std::vector<Slab> split_into_slabs(const Window& window) {
  std::vector<Slab> slabs;
  const Window::Axis& axis = window.axes.front();
  const int64_t positions = element_count(window.output_shape());
  if (positions == 0) return slabs;
  const int64_t row = positions / axis.output;
  const int64_t rows = ceil_divide(axis.output, ceil_divide(positions, kTilePositions));
  // Together, the slabs keep three numbers for each tap and each line of positions.
  const int64_t lines = std::max(ceil_divide(axis.output, rows), positions / window.axes.back().output);
  check_memory(checked_multiply(lines, element_count(window.kernel_shape())), 3 * sizeof(int64_t));
  for (int64_t first = 0; first < axis.output; first += rows) {
    Window part = window;
    part.axes.front().output = std::min(rows, axis.output - first);
    part.axes.front().pad_begin -= first * axis.stride;
    slabs.push_back({first * row, part.axes.front().output * row, part});
  }
  return slabs;
}

// Multiplies the transposed weights by the input, which gives each tap's share at each position, and scatters those.
Tensor convolve_transposed(Tensor result, const Tensor& x, const Tensor& w, const Tensor* bias, const Window& window,
                           int64_t groups) {
  if (result.size() == 0) return result;
  const int64_t channels = x.dim(1) / groups;
  const int64_t maps = w.dim(1);
  const int64_t taps = element_count(window.kernel_shape());
  const int64_t positions = element_count(window.output_shape());
  const int64_t plane = element_count(window.input_shape());
  const std::vector<Slab> slabs = channels > 0 ? split_into_slabs(window) : std::vector<Slab>();
  const Array<const double> biases = bias != nullptr ? widen<double>(*bias) : Array<const double>();
  const int64_t tile_maps = ceil_divide(maps, ceil_divide(maps, ceil_divide(kTileRows, taps)));
  const int64_t tiles = ceil_divide(maps, tile_maps);

  const int64_t cost = tile_maps * (plane + (slabs.empty() ? 0 : taps * positions * (1 + channels / 16)));
  parallel_for(x.dim(0) * groups * tiles, cost, [&](int64_t begin, int64_t end) {
    Array<double> shares(Tensor(ElementType::kFloat64, {tile_maps, taps, slabs.empty() ? 0 : slabs.front().positions}));
    const Array<double> planes(Tensor(ElementType::kFloat64, {tile_maps, plane}));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image_group = i / tiles;
      const int64_t group = image_group % groups;
      const int64_t first = i % tiles * tile_maps;
      const int64_t count = std::min(tile_maps, maps - first);
      for (int64_t m = 0; m < count; ++m) {
        std::ranges::fill(planes.span(m * plane, plane), bias != nullptr ? biases[group * maps + first + m] : 0);
      }
      for (const Slab& slab : slabs) {
        const Matrix weights = Matrix::row_major(w, (group * channels * maps + first) * taps, maps * taps);
        const Matrix inputs = Matrix::row_major(x, image_group * channels * positions + slab.first_position, positions);
        multiply({count * taps, channels, slab.positions, weights.transposed(), inputs}, shares, 0, slab.positions);
        // Made here, since those of all slabs together may be far larger than the operands.
        const WindowScatter scatter(slab.window);
        for (int64_t m = 0; m < count; ++m) scatter.add(&shares[m * taps * slab.positions], &planes[m * plane]);
      }
      write(planes.span(0, count * plane), result, (image_group * maps + first) * plane);
    }
  });
  return result;
}

void conv_transpose(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  require_floating(x);
  const Window window = transposed_window(node, spatial_shape(x), kernel_of(node, w));
  const int64_t groups = node.integer("group");
  require(groups > 0 && x.dim(1) == w.dim(0) && x.dim(1) % groups == 0, "weights of shape ", w.shape(), " in ", groups,
          " groups do not fit an input of shape ", x.shape());
  const int64_t maps = checked_multiply(w.dim(1), groups);
  const Tensor* bias = bias_of(node, 2, maps);
  const Tensor result = node.allocate(x.type(), joined({x.dim(0), maps}, window.input_shape()));
  node.output(convolve_transposed(result, x, w, bias, window, groups));
}

const Family kConvTranspose("convolution", [](Registry& registry) {
  registry.add("ConvTranspose", 1, conv_transpose);
  registry.declare({"ConvTranspose"}, {.weights = {1, 2}});
});

}  // namespace
}  // namespace assay
