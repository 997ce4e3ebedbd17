#include "reference_ops/bounds/node_noise.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kBlock = 512;
constexpr uint32_t kValueBits = (1 << 14) - 1;
constexpr uint64_t kExponentBits = uint64_t{0x7FF} << 52;

// How the variance is shared out.
constexpr double kByValue = 0.6;
constexpr double kByChannel = 0.3;

uint32_t scramble(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x7FEB352D;
  return (x ^ (x >> 15)) * 0x846CA68B;
}

double draw(uint32_t key, uint32_t seed) { return static_cast<int32_t>(scramble(key * 0x9E3779B1 + seed)); }

// What gives `draw` this variance.
double weight(double variance) { return std::sqrt(3 * variance) * 0x1p-31; }

template <class F>
void for_blocks(int64_t size, const F& body) {
  parallel_for(ceil_divide(size, kBlock), 4 * kBlock, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) body(block * kBlock, std::min(kBlock, size - block * kBlock));
  });
}

}  // namespace

double overflow_threshold(ElementType type) { return info(type).largest + ulp(type, info(type).largest) / 2; }

Noise::Noise(const Tensor& exact, const std::optional<Array<double>>& deviation, Rounding rounding, bool by_channel)
    : codes_(ElementType::kUint32, exact.shape()) {
  const ElementType type = exact.type();
  if (by_channel && exact.rank() > 0 && exact.size() > 0) {
    const int64_t axis = exact.rank() > 3 ? 1 : exact.rank() - 1;
    channels_ = exact.dim(axis);
    channel_length_ = element_count(exact.shape(), axis + 1, exact.rank());
  }
  const bool is_double = type == ElementType::kFloat64;
  const double normal = smallest_normal(type);
  // Our own float64 results are rounded already, so one counts as exact only if many of its last bits are zero. Noise
  // below a unit in the last place would be lost when it is added.
  const double grid = is_double ? 0x1p-40 : ulp(type, 1);
  const double of_rounding = rounding == Rounding::kNever ? 0
                             : is_double                  ? 2 * ulp(type, 1)
                                                          : ulp(type, 1) / std::sqrt(12.0);
  const double never_exact = rounding == Rounding::kAlways ? 1 : 0;
  // Processors flush only the formats that they compute in.
  const double flushed_below = info(type).min_exponent <= -126 ? normal : 0;
  const double threshold = overflow_threshold(type);

  const Array<const double> values = widen<double>(exact);
  static constexpr std::array<double, kBlock> kZeros{};
  std::atomic<int> found = 0;
  for_blocks(exact.size(), [&](int64_t offset, int64_t count) {
    found |= vectorized([=, x = &values[offset], own = deviation ? &(*deviation)[offset] : kZeros.data(),
                         codes = reinterpret_cast<uint32_t*>(codes_.mutable_bytes(offset))] {
      int64_t flags = 0;
      for (int64_t i = 0; i < count; ++i) {
        const double size = std::fabs(x[i]);
        const uint64_t bits = std::bit_cast<uint64_t>(x[i]);
        const double binade = std::max(std::bit_cast<double>(bits & kExponentBits), normal);
        const double steps = size / binade / grid;
        const double rounded = steps - std::floor(steps) + never_exact > 0 ? std::min(of_rounding * binade, size) : 0;
        const double larger = std::max(std::max(own[i], rounded), size < flushed_below ? size : 0);
        // Near the root of the sum of squares, which would leave float64's range.
        const double total = larger + 0.4 * std::min(own[i], rounded);
        const bool is_finite = size < HUGE_VAL;
        const bool is_noisy = is_finite & (total > 0) & (total < HUGE_VAL);
        const uint32_t hash = scramble(static_cast<uint32_t>(bits >> 24) ^ static_cast<uint32_t>(bits >> 56)) >> 18;
        codes[i] = is_noisy ? (static_cast<uint32_t>(std::bit_cast<uint64_t>(total) >> 32) & ~kValueBits) | hash : 0;
        flags |= (is_noisy ? 1 : 0) | ((is_finite & (size >= threshold)) ? 2 : 0) | (own[i] == HUGE_VAL ? 4 : 0);
      }
      return static_cast<int>(flags);
    });
  });
  is_silent_ = (found & 1) == 0;
  overflows_ = (found & 2) != 0;
  has_infinite_deviation_ = (found & 4) != 0;
  if (is_silent_) codes_ = {};
}

Tensor Noise::added_to(const Tensor& x, uint64_t seed, bool narrow, bool may_overwrite, bool meets_zero) const {
  if (is_silent_ || x.size() != codes_.size()) return x;
  const Array<const double> from = widen<double>(x);
  const bool is_ours = may_overwrite || x.storage() != ElementType::kFloat64;
  Array<double> to(is_ours ? Tensor(from) : Tensor::like(from, from.shape()));
  const double of_channel = channels_ > 0 ? kByChannel : 0;
  const auto first = static_cast<uint32_t>(seed);
  const auto second = static_cast<uint32_t>(seed >> 32);
  std::vector<double> by_channel(channels_);
  for (int64_t c = 0; c < channels_; ++c) by_channel[c] = weight(of_channel) * draw(c, first ^ second);

  for_blocks(x.size(), [&](int64_t offset, int64_t count) {
    std::array<double, kBlock> sums;
    if (channels_ == 0) std::fill_n(sums.begin(), count, 0.0);
    for (int64_t i = 0, c = channels_ > 0 ? offset / channel_length_ % channels_ : 0,
                 left = channel_length_ - offset % channel_length_;
         channels_ > 0 && i < count; ++i) {
      sums[i] = by_channel[c];
      if (--left > 0) continue;
      left = channel_length_;
      c = c + 1 < channels_ ? c + 1 : 0;
    }
    vectorized([=, &sums, in = &from[offset], codes = reinterpret_cast<const uint32_t*>(codes_.bytes(offset)),
                of_value = weight((1 - of_channel) * kByValue), of_place = weight((1 - of_channel) * (1 - kByValue)),
                zero_within = meets_zero ? 2.0 : 0.0, threshold = narrow ? overflow_threshold(x.type()) : HUGE_VAL] {
      for (int64_t i = 0; i < count; ++i) {
        const double deviation = std::bit_cast<double>(uint64_t{codes[i]} << 32);
        const double g = sums[i] + of_place * draw(static_cast<uint32_t>(offset) + static_cast<uint32_t>(i), first) +
                         of_value * draw(codes[i], second);
        const double moved = deviation > 0 ? in[i] + deviation * g : in[i];
        // An error that is smaller than the value, as that of rounding is, never changes its sign.
        const bool stops = (std::copysign(1.0, in[i]) * moved < 0) & (deviation <= 1.05 * std::fabs(in[i]));
        const double kept = (stops | (std::fabs(in[i]) < zero_within * deviation)) ? 0 : moved;
        sums[i] = std::fabs(kept) >= threshold ? std::copysign(HUGE_VAL, kept) : kept;
      }
    });
    std::copy_n(sums.begin(), count, &to[offset]);
  });
  return to;
}

}  // namespace assay
