#include "reference_ops/primitives/matrices/matrix_product.h"

#include <cmath>

#include "reference_ops/primitives/matrices/convolve.h"
#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

TEST(MatrixProduct, HasTheBitsOfThePlainLoop) {
  std::mt19937_64 random(1);
  const std::vector<Shape> sizes = {{1, 1, 1},    {1, 300, 333}, {333, 300, 1},  {2, 67, 90}, {3, 0, 5},
                                    {4, 513, 70}, {1, 40, 1032}, {3, 14000, 16}, {7, 19, 23}, {9, 257, 49},
                                    {600, 9, 17}, {17, 9, 600},  {64, 270, 66}};
  for (size_t round = 0; round < 4 * sizes.size(); ++round) {
    const int64_t m = sizes[round / 4][0], k = sizes[round / 4][1], n = sizes[round / 4][2];
    const ElementType type = std::array{kFloat32, kFloat64, kFloat16}[round % 3];
    const Tensor a = random_tensor(type, {m * k}, random), b = random_tensor(type, {k * n}, random),
                 c = random_tensor(type, {m * n}, random);
    MatrixProduct product{m, k, n, round % 2 == 0 ? Matrix{&a, 0, k, 1} : Matrix{&a, 0, 1, m},
                          round % 4 < 2 ? Matrix{&b, 0, n, 1} : Matrix{&b, 0, 1, k}};
    product.alpha = round % 5 == 0 ? 0.3 : 1;
    product.beta = round % 7 == 0 ? 0.7 : 1;
    if (round % 5 < 3)
      product.addend =
          Matrix{&c, 0, static_cast<int64_t>(random() % 2), static_cast<int64_t>(random() % 2) * (m > 1 ? 1 : 0)};

    const Array<const double> x = widen<double>(a), y = widen<double>(b), z = widen<double>(c);
    const auto at = [](const double* values, const Matrix& matrix, int64_t i, int64_t j) {
      return values[i * matrix.row_stride + j * matrix.column_stride];
    };
    const double *left = x.data(), *right = y.data();
    const Array<double> expected(kFloat64, {m, n});
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j) {
        double sum = 0;
        for (int64_t p = 0; p < k; ++p)
          sum = std::fma(at(left, product.left, i, p), at(right, product.right, p, j), sum);
        expected[i * n + j] = product.addend
                                  ? std::fma(product.alpha, sum, product.beta * at(z.data(), *product.addend, i, j))
                                  : product.alpha * sum;
      }
    }
    expect_same_bits_everywhere(expected, [&] {
      Tensor result(kFloat64, {m, n});
      multiply(product, result, 0, n);
      return result;
    });
  }
}

TEST(MatrixProduct, IntegersAreExactAndWrap) {
  const Tensor a = make_tensor<int64_t>(kInt64, {1, 2}, {(int64_t{1} << 62) + 1, 3});
  const Tensor b = make_tensor<int64_t>(kInt64, {2, 2}, {1, 4, -1, 0});
  expect_same_bits_everywhere(make_tensor<int64_t>(kInt64, {1, 2}, {(int64_t{1} << 62) - 2, 4}),
                              [&] { return matmul(Tensor(kInt64, {1, 2}), a, b); });
}

Tensor plain_convolution(const Array<const double>& x, const Array<const double>& w, const Array<const double>& bias,
                         const Window& window, int64_t groups) {
  Array<double> y(kFloat64, joined({x.dim(0), w.dim(0)}, window.output_shape()));
  const Shape terms(w.shape().begin() + 1, w.shape().end());
  const int64_t term_count = element_count(terms);
  for_each_index(y.shape(), [&](const Ints& out, int64_t flat) {
    double sum = 0;
    for_each_index(terms, [&](const Ints& term, int64_t t) {
      int64_t offset = out[0] * x.dim(1) + out[1] / (w.dim(0) / groups) * w.dim(1) + term[0];
      bool inside = true;
      for (size_t i = 0; i < window.axes.size(); ++i) {
        const Window::Axis& axis = window.axes[i];
        const int64_t position = out[2 + i] * axis.stride + term[1 + i] * axis.dilation - axis.pad_begin;
        inside = inside && position >= 0 && position < axis.input;
        offset = offset * axis.input + position;
      }
      sum = std::fma(w[out[1] * term_count + t], inside ? x[offset] : 0, sum);
    });
    y[flat] = sum + bias[out[1]];
  });
  return y;
}

TEST(Convolution, HasTheBitsOfThePlainLoop) {
  std::mt19937_64 random(2);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < 90; ++round) {
    Window window;
    const int rank = 1 + round % 3;
    while (std::ssize(window.axes) < rank) {
      Window::Axis axis{0, between(1, 3), between(1, 3), between(1, 3), between(0, 2), between(0, 2), 0};
      if (round % 10 == 0) axis = {0, 1, 1, 1, 0, 0, 0};
      const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
      axis.input = extent + between(0, rank == 1 ? 300 : rank == 2 ? 16 : 2);
      axis.output = (axis.input + axis.pad_begin + axis.pad_end - extent) / axis.stride + 1;
      window.axes.push_back(axis);
    }
    const int64_t groups = between(1, 3), channels = round % 2 == 0 ? 1 : between(2, 4), maps = groups * between(1, 6);
    const ElementType type = std::array{kFloat32, kFloat32, kFloat64, kFloat16}[round % 4];
    const Tensor x = random_tensor(type, joined({between(1, 2), groups * channels}, window.input_shape()), random);
    const Tensor w = random_tensor(type, joined({maps, channels}, window.kernel_shape()), random);
    const Tensor bias = random_tensor(type, {maps}, random);
    const Tensor expected = plain_convolution(widen<double>(x), widen<double>(w), widen<double>(bias), window, groups);
    expect_same_bits_everywhere(
        expected, [&] { return convolve(Tensor(kFloat64, expected.shape()), x, w, &bias, window, groups); });
  }
}

}  // namespace
}  // namespace assay
