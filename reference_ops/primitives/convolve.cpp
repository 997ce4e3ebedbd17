#include "reference_ops/primitives/convolve.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/matrix_product.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

bool reads_input_as_it_is(const Window& window) {
  return std::ranges::all_of(window.axes, [](const Window::Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

// With one channel to a group there is nothing to pack. Sums run over the whole gathered plane, gaps between rows
// included, so that vectors stay full however short the rows are.
void convolve_depthwise(Tensor& result, const Tensor& input, const Tensor& weights, const Tensor* bias,
                        const WindowGather& windows) {
  constexpr int64_t kStep = 32;
  static_assert(kStep <= WindowGather::kOverrun);
  const int64_t channels = input.dim(1);
  const int64_t maps = weights.dim(0) / channels;
  const Ints& taps = windows.tap_offsets();
  const int64_t length = windows.row_length();
  const int64_t span = windows.row_offsets().back() + length;
  const Array<const double> filters = widen<double>(weights);
  const Array<const double> biases = bias != nullptr ? widen<double>(*bias) : Array<const double>();

  parallel_for(input.dim(0) * channels, maps * span * (2 + std::ssize(taps) / 8), [&](int64_t begin, int64_t end) {
    const Array<double> plane(Shape{windows.plane_size() + kStep});
    const Array<double> sums(Shape{span + kStep});
    const Array<double> rows(Shape{windows.output_size() + kStep});
    for (int64_t i = begin; i < end; ++i) {
      windows.gather(input, i * windows.input_size(), 0, plane.data());
      for (int64_t m = 0; m < maps; ++m) {
        const int64_t map = i % channels * maps + m;
        vectorized(
            [&, filter = &filters[map * std::ssize(taps)], in = plane.data(), wide = sums.data(), out = rows.data()] {
              const double offset = bias != nullptr ? biases[map] : -0.0;
              for (int64_t p = 0; p < span; p += kStep) {
                double sum[kStep] = {};
                for (size_t t = 0; t < taps.size(); ++t) {
                  const double* from = in + taps[t] + p;
#pragma GCC unroll 32
                  for (int64_t j = 0; j < kStep; ++j) sum[j] = std::fma(filter[t], from[j], sum[j]);
                }
#pragma GCC unroll 32
                for (int64_t j = 0; j < kStep; ++j) wide[p + j] = sum[j] + offset;
              }
              double* to = out;
              for (const int64_t row : windows.row_offsets()) {
                for (int64_t j = 0; j < length; j += 8) __builtin_memcpy(to + j, wide + row + j, 8 * sizeof(double));
                to += length;
              }
            });
        write(rows.span(0, windows.output_size()), result, (i * maps + m) * windows.output_size());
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
