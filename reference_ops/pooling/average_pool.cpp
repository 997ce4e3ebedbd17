#include "reference_ops/pooling/average_pool.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "reference_ops/core/registry.h"
#include "reference_ops/pooling/planes.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/windows/window_fold.h"

namespace assay {
namespace {

// A power of two that keeps any sum of doubles finite.
constexpr double kShrink = 0x1p-64;

Window::Axis with_padding_as_input(Window::Axis axis) {
  axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
  return axis;
}

// `ceil_mode` lets a last window hang over the end of the padding, and the text does not say whether
// `count_include_pad` counts that overhang. PyTorch and onnxruntime leave it out. The only official case has dilations,
// which PyTorch lacks: it counts the overhang in ONNX 1.24, and did not in 1.22 and 1.23.
bool counts_overhang(const Node& node, const Window& window) {
  const auto is_dilated = [](const Window::Axis& axis) { return axis.dilation > 1; };
  const auto overhangs = [](const Window::Axis& axis) {
    return taps_on_input(with_padding_as_input(axis), axis.output - 1).count < axis.kernel;
  };
  return std::ranges::any_of(window.axes, is_dilated) && std::ranges::any_of(window.axes, overhangs) &&
         node.reading(2, "a dilated window that extends past the padding is divided by the full kernel size") == 0;
}

// How many values each window of a plane is divided by.
Array<double> divisors(const Window& window, bool count_padding, bool count_overhang) {
  const Array<double> counts(window.output_shape());
  counts[0] = 1;
  int64_t known = 1;
  for (size_t a = window.axes.size(); a-- > 0;) {
    const Window::Axis axis = count_padding ? with_padding_as_input(window.axes[a]) : window.axes[a];
    for (int64_t p = axis.output; p-- > 0;) {
      const double taps = count_overhang ? axis.kernel : taps_on_input(axis, p).count;
      for (int64_t i = 0; i < known; ++i) counts[p * known + i] = counts[i] * taps;
    }
    known *= axis.output;
  }
  return counts;
}

// The mean of values whose sum is not finite, which it may be by overflow alone.
double mean_without_overflow(std::vector<double> values, double count) {
  for (double& value : values) value *= kShrink;
  return sum(values) / count / kShrink;
}

Tensor average_windows(Tensor result, const Node& node, const Tensor& x, const Window& window) {
  if (result.size() == 0) return result;
  const bool count_padding = node.flag("count_include_pad");
  const WindowFold windows(window);
  if (!count_padding && windows.has_empty_window())
    node.unspecified("the mean of a window that holds only padding is NaN");
  const Array<double> counts = divisors(window, count_padding, count_padding && counts_overhang(node, window));
  const bool may_overflow = x.storage() == ElementType::kFloat64;

  const auto average = [&](int64_t, std::span<const double> plane, std::span<double> out) {
    windows.sum(plane, out);
    vectorized([out, by = counts.data()] {
      for (size_t p = 0; p < out.size(); ++p) out[p] /= by[p];
    });
    Ints cells;
    for (size_t p = 0; may_overflow && p < out.size(); ++p) {
      if (std::isfinite(out[p])) continue;
      windows.cells(p, cells);
      std::vector<double> values;
      for (const int64_t cell : cells) values.push_back(plane[cell]);
      out[p] = mean_without_overflow(std::move(values), counts[p]);
    }
  };
  return map_lanes<double, double>(std::move(result), x, planes_of(x), average);
}

void average_pool_kernel(Node& node) {
  const Tensor& x = node.input(0);
  const Window window = read_pool_window(node, x);
  node.output(average_windows(node.allocate(x.type(), pooled_shape(x, window)), node, x, window));
}

void global_average_pool_kernel(Node& node) {
  node.output(global_average_pool(node, node.input(0)).declared_as(node.input(0).type()));
}

const Family kAveragePool("pooling", [](Registry& registry) {
  registry.add("AveragePool", 1, average_pool_kernel);
  registry.add("GlobalAveragePool", 1, global_average_pool_kernel);
});

}  // namespace

Tensor average_pool(const Node& node, const Tensor& x) {
  const Window window = read_pool_window(node, x);
  return average_windows(Tensor(ElementType::kFloat64, pooled_shape(x, window)), node, x, window);
}

Tensor global_average_pool(const Node& node, const Tensor& x) {
  const Tensor result(ElementType::kFloat64, globally_pooled_shape(x));
  if (x.size() == 0 && result.size() > 0) node.unspecified("the mean over an empty spatial axis is NaN");
  return map_lanes<double, double>(result, x, planes_of(x),
                                   [](int64_t, std::span<const double> plane, std::span<double> out) {
                                     out[0] = sum(plane) / plane.size();
                                     if (!std::isfinite(out[0]))
                                       out[0] = mean_without_overflow({plane.begin(), plane.end()}, plane.size());
                                   });
}

}  // namespace assay
