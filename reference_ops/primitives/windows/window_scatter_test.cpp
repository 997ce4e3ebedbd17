#include "reference_ops/primitives/windows/window_scatter.h"

#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

TEST(WindowScatter, HasTheBitsOfAPlainLoop) {
  std::mt19937_64 random(1);
  for (const int64_t stride : {1, 2}) {
    const Window::Axis rows{9, 3, 2, 2, 2, 2, 5};
    const Window::Axis columns{43, 4, stride, 1, -1, 2, 40 / stride + 1};
    const Window window{{rows, columns}};
    const Shape shape = joined(window.kernel_shape(), window.output_shape());
    const Array<double> terms(random_tensor(ElementType::kFloat64, shape, random));
    const Array<double> expected(window.input_shape());
    for_each_index(shape, [&](const Ints& at, int64_t flat) {
      const int64_t row = at[2] * rows.stride + at[0] * rows.dilation - rows.pad_begin;
      const int64_t column = at[3] * columns.stride + at[1] * columns.dilation - columns.pad_begin;
      if (row < 0 || row >= rows.input || column < 0 || column >= columns.input) return;
      expected[row * columns.input + column] += terms[flat];
    });
    expect_same_bits_everywhere(expected, [&]() -> Tensor {
      Array<double> plane(expected.shape());
      WindowScatter(window).add(terms.data(), plane.data());
      return plane;
    });
  }
}

}  // namespace
}  // namespace assay
