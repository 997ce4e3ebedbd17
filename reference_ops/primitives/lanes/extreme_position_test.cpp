#include "reference_ops/primitives/lanes/extreme_position.h"

#include <cmath>

#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

int64_t plain_position(std::span<const double> lane, Extreme extreme, Tie tie) {
  const auto beats = [=](double a, double b) {
    return !std::isnan(b) && (std::isnan(a) || (extreme == Extreme::kGreatest ? a > b : a < b));
  };
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(lane); ++i) {
    if (tie == Tie::kFirst ? beats(lane[i], lane[best]) : !beats(lane[best], lane[i])) best = i;
  }
  return best;
}

TEST(ExtremePosition, AgreesWithAPlainLoopOnTiesAndNan) {
  constexpr int64_t kCount = 12;
  std::mt19937_64 random(1);
  for (const ElementType type : {kInt8, kUint8, kInt32, kUint32, kFloat32, kFloat64}) {
    for (const int64_t length : {1, 7, 64, 147}) {
      const Array<double> drawn(type, {kCount, length});
      for (double& value : drawn) value = random() % 150 == 0 ? NAN : static_cast<double>(random() % 41) - 20;
      const Tensor x = rounded(drawn);
      const Array<const double> values = widen<double>(x);
      for (const Extreme extreme : {Extreme::kGreatest, Extreme::kLeast}) {
        for (const Tie tie : {Tie::kFirst, Tie::kLast}) {
          const Array<int64_t> expected(Shape{kCount});
          for (int64_t i = 0; i < kCount; ++i)
            expected[i] = plain_position(values.span(i * length, length), extreme, tie);
          expect_same_bits_everywhere(expected, [&]() -> Tensor {
            Array<int64_t> positions(Shape{kCount});
            find_extremes(x, Lanes(x.shape(), 1), extreme, tie, positions);
            return positions;
          });
        }
      }
    }
  }
}

}  // namespace
}  // namespace assay
