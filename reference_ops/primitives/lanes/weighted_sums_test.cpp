#include "reference_ops/primitives/lanes/weighted_sums.h"

#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

TEST(WeightedSums, HaveTheBitsOfAPlainLoopAlongEachAxis) {
  constexpr int64_t kSums = 6;
  std::mt19937_64 random(1);
  for (const ElementType type : {ElementType::kFloat32, ElementType::kFloat64}) {
    const Tensor x = random_tensor(type, {3, 7, 450}, random);
    const Array<const double> values = widen<double>(x);
    const Ints strides = row_major_strides(x.shape());
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      // Sum i has i terms, so the first has none.
      std::vector<std::vector<WeightedSums::Term>> terms(kSums);
      WeightedSums sums;
      for (int64_t i = 0; i < kSums; ++i) {
        for (int64_t k = 0; k < i; ++k) terms[i].push_back({(i + 2 * k) % x.dim(axis), 1.0 / (3.0 + i - 1.7 * k)});
        sums.append(terms[i]);
      }
      Shape shape = x.shape();
      shape[axis] = kSums;
      const Array<double> expected(type, shape);
      for_each_index(shape, [&](const Ints& at, int64_t flat) {
        const int64_t lane = offset_of(at, strides) - at[axis] * strides[axis];
        for (const auto [source, weight] : terms[at[axis]])
          expected[flat] += weight * values[lane + source * strides[axis]];
      });
      expect_same_bits_everywhere(expected, [&] { return sums.apply_along(Tensor(type, shape), x, axis); });
    }
  }
}

}  // namespace
}  // namespace assay
