#include "reference_ops/primitives/map.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

TEST(BroadcastMap, HasTheBitsOfThePlainLoop) {
  std::mt19937_64 random(3);
  const Shape full = {3, 5, 49, 67};
  for (const Shape& shape : std::vector<Shape>{full, {}, {67}, {5, 1, 1}, {3, 1, 49, 1}, {3, 5, 1, 67}}) {
    for (const ElementType type : {kFloat16, kFloat32}) {
      const Tensor a = random_tensor(kFloat32, full, random), b = random_tensor(type, shape, random);
      const Array<const double> x = widen<double>(a), y = widen<double>(b);
      const Ints strides = broadcast_strides(shape, full);
      const auto formula = [](double u, double v) { return u * v + u; };
      const Array<double> expected(kFloat32, full);
      for_each_index(full, [&](const Ints& index, int64_t flat) {
        expected[flat] = formula(x[flat], y[offset_of(index, strides)]);
      });
      expect_same_bits_everywhere(expected,
                                  [&] { return map<double, double, double>(Tensor(kFloat32, full), formula, a, b); });
    }
  }
}

TEST(BroadcastMap, WritesOneFloat32NanAndReportsEachBlockWithAHit) {
  constexpr uint32_t kOne = 0x3F800000, kMinusOne = 0xBF800000, kQuietNan = 0x7FC00000;
  std::vector<uint32_t> in(3 * kMapBlock + 1, kOne), expected(in.size(), kMinusOne), out(in.size());
  for (const auto& [index, nan] : {std::pair(size_t{5}, 0x7FC01234U), {6, 0xFFC00000}, {in.size() - 1, 0x7F800001}}) {
    in[index] = nan;
    expected[index] = kQuietNan;
  }
  Tensor x(kFloat32, {std::ssize(in)});
  std::memcpy(x.mutable_bytes(), in.data(), x.byte_size());
  for (const InstructionSet set : available_instruction_sets()) {
    use_instruction_set(set);
    std::atomic<int> blocks = 0;
    const Tensor y = map_watching<double, double>(
        Tensor(kFloat32, x.shape()), std::negate(), [](double u) { return std::isnan(u); }, [&] { ++blocks; }, x);
    std::memcpy(out.data(), y.bytes(), y.byte_size());
    EXPECT_EQ(out, expected) << to_string(set);
    EXPECT_EQ(blocks, 2) << to_string(set);
  }
}

TEST(StridedCopy, TransposesAsThePlainLoopDoes) {
  std::mt19937_64 random(4);
  Ints order = {0, 1, 2};
  for (const ElementType type : {kInt8, kFloat16, kFloat32, kFloat64}) {
    const Tensor tensor = random_tensor(type, {33, 7, 171}, random);
    const Array<const double> x = widen<double>(tensor);
    do {
      const Array<double> expected(type, {x.dim(order[0]), x.dim(order[1]), x.dim(order[2])});
      const Ints strides = row_major_strides(x.shape());
      const Ints permuted = {strides[order[0]], strides[order[1]], strides[order[2]]};
      for_each_index(expected.shape(),
                     [&](const Ints& index, int64_t flat) { expected[flat] = x[offset_of(index, permuted)]; });
      expect_same_bits_everywhere(expected, [&] { return transpose(tensor, order); });
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(LaneReduction, SeesEachLaneInOrder) {
  std::mt19937_64 random(5);
  const Tensor tensor = random_tensor(kFloat32, {7, 70, 131}, random);
  const Array<const double> x = widen<double>(tensor);
  for (int64_t axis = 0; axis < 3; ++axis) {
    const Lanes lanes(x.shape(), axis);
    const Array<double> expected(kFloat64, x.shape());
    for (int64_t i = 0; i < x.size(); ++i)
      expected[i] = x[i] + (i / lanes.inner % lanes.length > 0 ? expected[i - lanes.inner] : 0);
    expect_same_bits_everywhere(expected, [&] {
      return map_lanes<double, double>(Tensor(kFloat64, x.shape()), tensor, lanes,
                                       [](int64_t, std::span<const double> in, std::span<double> out) {
                                         std::partial_sum(in.begin(), in.end(), out.begin());
                                       });
    });
  }
}

TEST(LaneReduction, SumsInOneOrderOnEveryInstructionSet) {
  std::mt19937_64 random(6);
  for (const int64_t length : {1, 15, 16, 17, 1024, 5000}) {
    const Array<const double> x = widen<double>(random_tensor(kFloat64, {length}, random));
    use_instruction_set(InstructionSet::kPortable);
    const double total = sum(x.span());
    EXPECT_NEAR(total, std::accumulate(x.begin(), x.end(), 0.0L), 1e-11);
    expect_same_bits_everywhere(make_scalar(kFloat64, total), [&] { return make_scalar(kFloat64, sum(x.span())); });
  }
}

}  // namespace
}  // namespace assay
