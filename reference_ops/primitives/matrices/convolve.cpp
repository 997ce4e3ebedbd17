#include "reference_ops/primitives/matrices/convolve.h"

#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/windows/plane_loops.h"

namespace assay {
namespace {

bool reads_input_as_it_is(const Window& window) {
  return std::ranges::all_of(window.axes, [](const Window::Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

// With one channel to a group there is nothing to pack.
void convolve_depthwise(Tensor& result, const Tensor& input, const Tensor& weights, const Tensor* bias,
                        const WindowGather& windows) {
  const int64_t channels = input.dim(1);
  const int64_t maps = weights.dim(0) / channels;
  const int64_t taps = std::ssize(windows.tap_offsets());
  const int64_t size = windows.output_size();
  const Array<const double> filters = widen<double>(weights);
  const Array<const double> biases = bias != nullptr ? widen<double>(*bias) : Array<const double>();

  parallel_for(input.dim(0) * channels, maps * size * (2 + taps / 8), [&](int64_t begin, int64_t end) {
    const Array<double> plane(Shape{windows.plane_size() + WindowGather::kOverrun});
    const Array<double> sums(Tensor(ElementType::kFloat64, {size + WindowGather::kOverrun}));
    for (int64_t i = begin; i < end; ++i) {
      windows.gather_again(input, i * windows.input_size(), plane.data());
      for (int64_t m = 0; m < maps; ++m) {
        const int64_t map = i % channels * maps + m;
        correlate_plane(windows, plane.data(), &filters[map * taps], bias != nullptr ? biases[map] : -0.0, sums.data(),
                        result, (i * maps + m) * size);
      }
    }
  });
}

}  // namespace

Tensor convolve(Tensor result, const Tensor& input, const Tensor& weights, const Tensor* bias, const Window& window,
                int64_t groups) {
  if (result.size() == 0) return result;
  const WindowGather windows(window);
  const int64_t channels = weights.dim(1);
  const int64_t maps = weights.dim(0) / groups;
  if (channels == 1 && maps <= 4) {
    convolve_depthwise(result, input, weights, bias, windows);
    return result;
  }

  const int64_t depth = channels * std::ssize(windows.tap_offsets());
  const int64_t positions = windows.output_size();
  parallel_for(input.dim(0) * groups, maps * positions * (1 + depth / 16), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first_map = i % groups * maps;
      const int64_t first_input = i * channels * windows.input_size();
      MatrixProduct product{maps, depth, positions, Matrix::row_major(weights, first_map * depth, depth),
                            Matrix::row_major(input, first_input, positions)};
      if (bias != nullptr) product.addend = Matrix{bias, first_map, 1, 0};
      Tensor planes;
      if (!reads_input_as_it_is(window)) {
        planes = windows.gather_planes(input, first_input, channels, 0);
        product.right = {&planes, 0, 0, 0};
        product.windows = &windows;
      }
      multiply(product, result, i * maps * positions, positions);
    }
  });
  return result;
}

}  // namespace assay
