#include "reference_ops/primitives/windows/window_fold.h"

#include <cmath>

#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

// Folds the taps that fall on the input along one axis, from the first.
double fold_axis(const Window::Axis& axis, int64_t position, bool sums, FunctionRef<double(int64_t)> value_at) {
  double total = sums ? 0 : -HUGE_VAL;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t at = position * axis.stride + tap * axis.dilation - axis.pad_begin;
    if (at >= 0 && at < axis.input) total = sums ? total + value_at(at) : std::max(total, value_at(at));
  }
  return total;
}

TEST(WindowFold, HasTheBitsOfAPlainLoop) {
  std::mt19937_64 random(1);
  for (const int64_t stride : {1, 2, 3}) {
    // The first row of windows holds nothing but padding.
    const Window::Axis rows{9, 2, 2, 2, 3, 1, 6};
    const Window::Axis columns{41, 3, stride, 1, 1, 1, 40 / stride + 1};
    const Window window{{rows, columns}};
    const Array<double> x(random_tensor(ElementType::kFloat64, window.input_shape(), random));
    for (const bool sums : {true, false}) {
      const Array<double> expected(window.output_shape());
      for_each_index(expected.shape(), [&](const Ints& at, int64_t flat) {
        expected[flat] = fold_axis(columns, at[1], sums, [&](int64_t column) {
          return fold_axis(rows, at[0], sums, [&](int64_t row) { return x[row * columns.input + column]; });
        });
      });
      expect_same_bits_everywhere(expected, [&]() -> Tensor {
        Array<double> y(expected.shape());
        sums ? WindowFold(window).sum(x.span(), y.span()) : WindowFold(window).maximum(x.span(), y.span());
        return y;
      });
    }
  }
}

}  // namespace
}  // namespace assay
