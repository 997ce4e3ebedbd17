#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

TEST(Transposition, MovesEachWidthAcrossSquaresAndEdges) {
  constexpr int64_t kRows = 83, kColumns = 101;
  std::mt19937_64 random(1);
  for (const ElementType type : {kInt8, kInt16, kFloat32, kFloat64}) {
    const Tensor x = random_tensor(type, {kRows, kColumns}, random);
    const Array<const double> values = widen<double>(x);
    const Array<double> expected(type, {kColumns, kRows});
    for (int64_t i = 0; i < x.size(); ++i) expected[i % kColumns * kRows + i / kColumns] = values[i];
    expect_same_bits_everywhere(expected, [&] { return transpose(x, {1, 0}); });
  }
}

}  // namespace
}  // namespace assay
