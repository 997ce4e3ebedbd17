#include "reference_ops/primitives/matrices/packed_weights.h"

#include <cmath>

#include "reference_ops/primitives/testing.h"

namespace assay {
namespace {

using enum ElementType;

Tensor random_bytes(int64_t count, std::mt19937_64& random) {
  Tensor bytes(kUint8, {count});
  for (int64_t i = 0; i < count; ++i) *bytes.mutable_bytes(i) = static_cast<std::byte>(random());
  return bytes;
}

double bit_field(const Tensor& bytes, int64_t first_bit, int bits) {
  int value = 0;
  for (int i = 0; i < bits; ++i) {
    value |= (std::to_integer<int>(*bytes.bytes((first_bit + i) / 8)) >> (first_bit + i) % 8 & 1) << i;
  }
  return value;
}

double plain_weight(const PackedWeights& w, int64_t line, int64_t k) {
  const int64_t block = w.blocks_by_position.empty() ? k / w.block_size : w.blocks_by_position[k];
  const double zero = !w.zero_points ? w.default_zero_point
                      : w.zero_points->type() == kUint8
                          ? bit_field(*w.zero_points, line * w.zero_point_bytes() * 8 + block * w.bits, w.bits)
                          : element<double>(*w.zero_points, line * w.blocks() + block);
  const double weight = (bit_field(w.codes, (line * w.line_stride + k) * w.bits, w.bits) - zero) *
                        element<double>(w.scales, line * w.blocks() + block);
  return std::array{weight, std::fabs(weight), weight * weight}[static_cast<int>(w.form)];
}

TEST(PackedWeights, ProductHasTheBitsOfThePlainLoop) {
  std::mt19937_64 random(3);
  const auto pick = [&](const Ints& options) { return options[random() % options.size()]; };
  for (int round = 0; round < 240; ++round) {
    const int64_t m = pick({1, 1, 3, 4, 5, 9}), k = pick({0, 1, 16, 75, 257, 576, 800, 1601});
    const int64_t n = k > 100 ? pick({1, 7, 33}) : pick({1, 24, 70, 1030});
    const ElementType type = std::array{kFloat32, kFloat32, kFloat16, kFloat64}[random() % 4];
    PackedWeights weights = {.lines = n, .length = k, .bits = static_cast<int>(pick({2, 2, 4, 4, 4, 8, 8, 3, 7}))};
    weights.block_size = pick({8, 16, 16, 32, 32, 40, 128, 1024});
    weights.line_stride = weights.blocks() * weights.block_size;
    weights.codes = random_bytes(n * weights.line_stride * weights.bits / 8, random);
    weights.scales = random_tensor(type, {n, weights.blocks()}, random);
    weights.default_zero_point = round % 16 == 0 ? 1.5 : 1 << (weights.bits - 1);
    if (round % 4 == 1) weights.zero_points = random_bytes(n * weights.zero_point_bytes(), random);
    if (round % 4 == 2) weights.zero_points = random_tensor(type, {n, weights.blocks()}, random);
    for (int64_t i = 0; i < k && round % 11 == 0; ++i)
      weights.blocks_by_position.push_back(random() % weights.blocks());
    if (round % 5 == 0) weights.form = static_cast<PackedWeights::Form>(pick({1, 2}));
    const Tensor a = random_tensor(type, {m, k}, random), bias = random_tensor(type, {n}, random);

    const Array<const double> left = widen<double>(a);
    const Array<double> expected(kFloat64, {m, n});
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t p = 0; p < k; ++p) {
        const double weight = plain_weight(weights, j, p);
        for (int64_t i = 0; i < m; ++i) expected[i * n + j] = std::fma(left[i * k + p], weight, expected[i * n + j]);
      }
      for (int64_t i = 0; i < m && round % 3 == 0; ++i) expected[i * n + j] += element<double>(bias, j);
    }
    SCOPED_TRACE(round);
    expect_same_bits_everywhere(expected, [&] {
      return multiply_packed(Tensor(kFloat64, {m, n}), a, weights, round % 3 == 0 ? &bias : nullptr);
    });
  }
}

}  // namespace
}  // namespace assay
