#include "reference_ops/primitives/matrices/matrix_product.h"

#include <cmath>

#include "reference_ops/primitives/matrices/convolve.h"
#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

void expect_bits_of_plain_loop(const MatrixProduct& product) {
  const auto reader = [](const Matrix& matrix) {
    const Array<const double> values = widen<double>(*matrix.tensor);
    return [values, data = values.data(), matrix](int64_t i, int64_t j) {
      return data[i * matrix.row_stride + j * matrix.column_stride];
    };
  };
  const auto left = reader(product.left), right = reader(product.right),
             addend = reader(product.addend.value_or(product.left));
  const Array<double> expected(kFloat64, {product.rows, product.columns});
  for (int64_t i = 0; i < product.rows; ++i) {
    for (int64_t j = 0; j < product.columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < product.depth; ++k) sum = std::fma(left(i, k), right(k, j), sum);
      sum = product.addend ? std::fma(product.alpha, sum, product.beta * addend(i, j)) : product.alpha * sum;
      expected[i * product.columns + j] = std::isnan(sum) ? NAN : sum;
    }
  }
  expect_same_bits_everywhere(expected, [&] {
    Tensor result(kFloat64, expected.shape());
    multiply(product, result, 0, product.columns);
    return result;
  });
}

Tensor with_zeros(const Tensor& tensor, std::mt19937_64& random) {
  const Array<double> values(tensor.type(), tensor.shape());
  read(tensor, 0, values.span());
  for (double& value : values) value = random() % 4 == 0 ? value : std::copysign(0.0, value);
  return rounded(values);
}

void try_each_layout(const std::vector<Shape>& sizes, bool is_sparse) {
  std::mt19937_64 random(1);
  for (size_t round = 0; round < 4 * sizes.size(); ++round) {
    const int64_t m = sizes[round / 4][0], k = sizes[round / 4][1], n = sizes[round / 4][2];
    const ElementType type = std::array{kFloat32, kFloat64, kFloat16}[round % 3];
    const Tensor a = random_tensor(type, {m * k}, random), dense = random_tensor(type, {k * n}, random),
                 b = is_sparse ? with_zeros(dense, random) : dense, c = random_tensor(type, {m * n}, random);
    MatrixProduct product{m, k, n, round % 2 == 0 ? Matrix{&a, 0, k, 1} : Matrix{&a, 0, 1, m},
                          round % 4 < 2 ? Matrix{&b, 0, n, 1} : Matrix{&b, 0, 1, k}};
    product.alpha = round % 5 == 0 ? 0.3 : 1;
    product.beta = round % 7 == 0 ? 0.7 : 1;
    if (round % 5 < 3)
      product.addend =
          Matrix{&c, 0, static_cast<int64_t>(random() % 2), static_cast<int64_t>(random() % 2) * (m > 1 ? 1 : 0)};
    expect_bits_of_plain_loop(product);
  }
}

TEST(MatrixProduct, HasTheBitsOfThePlainLoop) {
  const std::vector<Shape> sizes = {{1, 1, 1},    {1, 300, 333}, {333, 300, 1},  {2, 67, 90}, {3, 0, 5},
                                    {4, 513, 70}, {1, 40, 1032}, {3, 14000, 16}, {7, 19, 23}, {9, 257, 49},
                                    {600, 9, 17}, {17, 9, 600},  {64, 270, 66}};
  try_each_layout(sizes, false);
}

TEST(MatrixProduct, HasTheBitsOfThePlainLoopWhereItSkipsZeros) {
  try_each_layout({{64, 64, 32}, {128, 67, 49}, {123, 531, 37}, {59, 130, 445}, {570, 70, 33}}, true);
}

TEST(MatrixProduct, ZeroTimesInfinityIsNanAndZeroClearsTheSignOfAnUnderflow) {
  std::mt19937_64 random(3);
  constexpr int64_t kRows = 128, kDepth = 300, kColumns = 70;
  const Array<double> a(random_tensor(kFloat64, {kRows * kDepth}, random));
  const Array<double> b(with_zeros(random_tensor(kFloat64, {kDepth * kColumns}, random), random));
  const MatrixProduct product{kRows, kDepth, kColumns, {&a, 0, kDepth, 1}, {&b, 0, kColumns, 1}};
  a[5 * kDepth + 70] = HUGE_VAL;
  a[100 * kDepth + 299] = NAN;
  b[3 * kColumns + 9] = NAN;
  b[200 * kColumns + 10] = -HUGE_VAL;
  expect_bits_of_plain_loop(product);

  for (double& value : a) value = std::copysign(1e-200, value);
  for (double& value : b) value = std::copysign(value == 0 ? 0 : 1e-200, value);
  expect_bits_of_plain_loop(product);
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

TEST(Convolution, HasTheBitsOfThePlainLoopWhereItSkipsZeros) {
  std::mt19937_64 random(4);
  const Window window{{{7, 3, 1, 1, 1, 1, 7}, {11, 3, 2, 1, 1, 1, 6}}};
  const Tensor x = with_zeros(random_tensor(kFloat32, {1, 8, 7, 11}, random), random);
  const Tensor w = random_tensor(kFloat32, {64, 8, 3, 3}, random), bias = random_tensor(kFloat32, {64}, random);
  const Tensor expected = plain_convolution(widen<double>(x), widen<double>(w), widen<double>(bias), window, 1);
  expect_same_bits_everywhere(expected.declared_as(kFloat32),
                              [&] { return convolve(Tensor(kFloat32, expected.shape()), x, w, &bias, window, 1); });
}

}  // namespace
}  // namespace assay
