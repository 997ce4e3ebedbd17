// Packed weights as the right operand of a product. Each lane of a vector follows one line, 64 bits of codes at a time.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/matrices/matrix_block.h"
#include "reference_ops/primitives/matrices/packed_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrices/matrix_packed.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/matrices/matrix_scratch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

static_assert(std::endian::native == std::endian::little);

// A code in the low bits of this number adds its own value to it.
constexpr double kCarrier = 0x1p52;
constexpr int64_t kPassDepth = 768;
constexpr int kMostVectors = 4;

// One pass over some lines, transposed: [item][vector][lane].
struct Staging {
  static constexpr int64_t kItem = kMostVectors * kLanes;
  static constexpr int64_t kBlocks = kPassDepth / kLeastVectorBlock + 1 + kLanes;

  alignas(64) double words[(kPassDepth / 8 + kLanes) * kItem];
  alignas(64) double scales[kBlocks * kItem];
  alignas(64) double zero_points[kBlocks * kItem];
};

struct Pass {
  int64_t first_line, lines;
  int64_t first_k, depth;
};

// `load(line, item)` gives a vector of consecutive items. Lanes past the last line repeat it.
template <class Load>
HWY_INLINE void stage(const Pass& pass, int vectors, int64_t items, double* to, const Load& load) {
  for (int v = 0; v < vectors; ++v) {
    for (int64_t item = 0; item < items; item += kLanes) {
      Vector square[kLanes];
      HWY_UNROLL(8) for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = load(pass.first_line + std::min(v * kLanes + i, pass.lines - 1), item);
      }
      transpose_square(square);
      HWY_UNROLL(8) for (int64_t i = 0; i < kLanes; ++i) {
        hn::Store(square[i], kTag, to + (item + i) * Staging::kItem + v * kLanes);
      }
    }
  }
}

HWY_NOINLINE void stage_words(const Pass& pass, int vectors, const Tensor& packed, int64_t line_bytes,
                              int64_t first_word, int64_t words, double* to) {
  const std::byte* bytes = packed.bytes();
  const int64_t size = packed.size();
  constexpr int64_t kWidth = kLanes * sizeof(double);
  const auto start = [=](int64_t line, int64_t word) { return line * line_bytes + (first_word + word) * 8; };
  const auto read = [=](int64_t offset, int64_t count) HWY_ATTR {
    alignas(64) double room[kLanes] = {};
    std::memcpy(room, bytes + offset, count);
    return hn::Load(kTag, room);
  };
  if (start(pass.first_line + pass.lines - 1, words) + kWidth <= size) {
    stage(pass, vectors, words, to, [=](int64_t line, int64_t word) HWY_ATTR {
      Vector values;
      std::memcpy(static_cast<void*>(&values), bytes + start(line, word), kWidth);
      return values;
    });
  } else {
    stage(pass, vectors, words, to, [=](int64_t line, int64_t word) HWY_ATTR {
      return read(start(line, word), std::min(kWidth, size - start(line, word)));
    });
  }
}

HWY_NOINLINE void stage_reals(const Pass& pass, int vectors, const Tensor& reals, int64_t per_line, int64_t first,
                              int64_t count, double* to) {
  const bool has_slack = (pass.first_line + pass.lines - 1) * per_line + first + count + kLanes <= reals.size();
  if (reals.storage() == ElementType::kFloat32 && has_slack) {
    const auto* floats = reinterpret_cast<const float*>(reals.bytes(first));
    return stage(pass, vectors, count, to,
                 [=](int64_t line, int64_t item) HWY_ATTR { return load(floats + line * per_line + item); });
  }
  alignas(64) double rows[Staging::kItem * Staging::kBlocks];
  const int64_t lines = std::min(pass.lines, vectors * kLanes);
  // Whole lines lie end to end, and are decoded in one go.
  const int64_t together = count == per_line ? lines : 1;
  for (int64_t i = 0; i < lines; i += together) {
    decode(reals.storage(), reals.bytes((pass.first_line + i) * per_line + first), together * count, rows + i * count);
  }
  std::fill_n(rows + lines * count, kLanes, 0.0);
  stage(pass, vectors, count, to,
        [&](int64_t line, int64_t item) HWY_ATTR { return load(rows + (line - pass.first_line) * count + item); });
}

// Whether the weights are values, and their zero points whole, so that one subtraction removes carrier and zero point.
bool is_plain(const PackedWeights& weights) {
  const double zero = weights.default_zero_point;
  return weights.form == PackedWeights::Form::kValues &&
         (weights.zero_points ? !is_floating(weights.zero_points->type()) : kCarrier + zero - kCarrier == zero);
}

// The commonest form, whose speed decides that of decoding: 4-bit codes with one whole zero point for all. Each code
// of half a word stays in place, under a carrier that suits its position, which saves a shift.
class Nibbles {
 public:
  explicit Nibbles(double zero_point) {
    for (int i = 0; i < kPerHalf; ++i) {
      const double carrier = kCarrier / (1 << 4 * i);
      positions_[i] = {uint64_t{15} << 4 * i, std::bit_cast<uint64_t>(carrier), carrier + zero_point};
    }
  }

  template <int kVectors, class Use>
  HWY_INLINE void for_each(Words (&codes)[kVectors], const Vector (&scale)[kVectors], int64_t k, const Use& use) const {
    // Unrolled, the constants no longer fit the registers.
    HWY_UNROLL(1) for (int half = 0; half < 2; ++half) {
      HWY_UNROLL(1) for (const Position& position : positions_) {
        HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) {
          const Words carried =
              hn::OrAnd(hn::Set(kWordTag, position.carrier), codes[v], hn::Set(kWordTag, position.mask));
          use(k, v, hn::Mul(hn::Sub(hn::BitCast(kTag, carried), hn::Set(kTag, position.offset)), scale[v]));
        }
        ++k;
      }
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) codes[v] = hn::ShiftRight<32>(codes[v]);
    }
  }

 private:
  static constexpr int kPerHalf = 8;
  struct Position {
    uint64_t mask, carrier;
    double offset;
  };

  Position positions_[kPerHalf];
};

// Calls `use(k, v, weights)` for each position k of the pass, counted from its start, and each vector v of lines.
// Meanwhile it fetches the lines that follow, as far as the pass is through its own.
template <int kVectors, bool kPlain, class Use>
HWY_INLINE void for_each_position(const PackedWeights& weights, const Pass& pass, Staging& staging, const Use& use) {
  constexpr int64_t kLines = kVectors * kLanes;
  const int bits = weights.bits;
  const int64_t per_word = 64 / bits, line_bytes = weights.line_stride * bits / 8;
  const int64_t block_size = weights.block_size, blocks = weights.blocks(), first_block = pass.first_k / block_size;
  const int64_t block_count = (pass.first_k + pass.depth - 1) / block_size + 1 - first_block;
  const bool has_zero_points = weights.zero_points.has_value();
  const bool has_zero_codes = has_zero_points && !is_floating(weights.zero_points->type());
  uint64_t zero_bit = first_block % per_word * bits;

  stage_words(pass, kVectors, weights.codes, line_bytes, pass.first_k / per_word, ceil_divide(pass.depth, per_word),
              staging.words);
  stage_reals(pass, kVectors, weights.scales, blocks, first_block, block_count, staging.scales);
  if (has_zero_codes) {
    stage_words(pass, kVectors, *weights.zero_points, weights.zero_point_bytes(), first_block / per_word,
                ceil_divide(zero_bit + block_count * bits, 64), staging.zero_points);
  } else if (has_zero_points) {
    stage_reals(pass, kVectors, *weights.zero_points, blocks, first_block, block_count, staging.zero_points);
  }

  const int64_t next_line = pass.first_line + kLines, scale_bytes = info(weights.scales.storage()).bytes;
  auto codes_ahead =
      reinterpret_cast<uintptr_t>(weights.codes.bytes()) + next_line * line_bytes + pass.first_k * bits / 8 * kLines;
  auto scales_ahead =
      reinterpret_cast<uintptr_t>(weights.scales.bytes()) + (next_line * blocks + first_block * kLines) * scale_bytes;
  const auto fetch = [](uintptr_t& address, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + i), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
    address += bytes;
  };

  const Vector carrier = hn::Set(kTag, kCarrier);
  const Words width = hn::Set(kWordTag, bits), mask = hn::Set(kWordTag, (1U << bits) - 1);
  const auto carried = [=](Words codes) HWY_ATTR {
    return hn::BitCast(kTag, hn::OrAnd(hn::BitCast(kWordTag, carrier), codes, mask));
  };
  const auto staged = [](const double* from, int64_t item, int v)
                          HWY_ATTR { return hn::Load(kTag, from + item * Staging::kItem + v * kLanes); };
  const Vector default_zero = hn::Set(kTag, (kPlain ? kCarrier : 0) + weights.default_zero_point);
  const Vector dropped_sign = hn::Set(kTag, weights.form == PackedWeights::Form::kValues ? 0.0 : -0.0);
  const auto squares = hn::FirstN(kTag, weights.form == PackedWeights::Form::kSquares ? kLanes : 0);

  const bool by_nibbles = kPlain && kVectors == kMostVectors && bits == 4 && !has_zero_points;
  const Nibbles nibbles(weights.default_zero_point);

  Words codes[kVectors];
  Vector scale[kVectors], zero[kVectors];
  HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) {
    codes[v] = mask;
    scale[v] = zero[v] = default_zero;
  }
  const int64_t depth = pass.depth;
  int64_t block_left = block_size - pass.first_k % block_size;
  for (int64_t k = 0, word = 0, block = 0, word_end = 0, block_end = 0; k < depth;) {
    if (k == word_end) {
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) codes[v] = hn::BitCast(kWordTag, staged(staging.words, word, v));
      fetch(codes_ahead, 8 * kLines);
      word_end += per_word;
      ++word;
    }
    if (k == block_end) {
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) {
        scale[v] = staged(staging.scales, block, v);
        if (has_zero_codes) {
          const Words zeros = hn::BitCast(kWordTag, staged(staging.zero_points, zero_bit / 64, v));
          zero[v] = carried(hn::ShiftRightSame(zeros, zero_bit % 64));
          if constexpr (!kPlain) zero[v] = hn::Sub(zero[v], carrier);
        } else if (!kPlain && has_zero_points) {
          zero[v] = staged(staging.zero_points, block, v);
        }
      }
      fetch(scales_ahead, scale_bytes * kLines);
      block_end += std::exchange(block_left, block_size);
      zero_bit += bits;
      ++block;
    }
    const int64_t stop = std::min(depth, std::min(word_end, block_end));
    if (by_nibbles && stop - k == 16) nibbles.for_each(codes, scale, std::exchange(k, stop), use);
    for (; k < stop; ++k) {
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) {
        const Vector code = kPlain ? carried(codes[v]) : hn::Sub(carried(codes[v]), carrier);
        codes[v] = hn::Shr(codes[v], width);
        Vector weight = hn::Mul(hn::Sub(code, zero[v]), scale[v]);
        if constexpr (!kPlain) {
          weight = hn::AndNot(dropped_sign, weight);
          weight = hn::IfThenElse(squares, hn::Mul(weight, weight), weight);
        }
        use(k, v, weight);
      }
    }
  }
}

template <int kRows, bool kPlain>
HWY_NOINLINE void stream(const PackedWeights& weights, const MatrixBlock& block, const double* left, int64_t stride,
                         double* sums) {
  // Enough sums at once to hide each addition's latency.
  constexpr int kVectors = kRows == 1 ? kMostVectors : 2;
  Staging staging;
  for (int64_t j = 0; j < block.columns; j += kVectors * kLanes) {
    Vector sum[kRows][kVectors];
    HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) {
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) sum[i][v] = hn::Zero(kTag);
    }
    for (int64_t first_k = 0; first_k < weights.length; first_k += kPassDepth) {
      const Pass pass = {block.first_column + j, std::min(kVectors * kLanes, block.columns - j), first_k,
                         std::min(kPassDepth, weights.length - first_k)};
      for_each_position<kVectors, kPlain>(
          weights, pass, staging, [&sum, stride, factors = left + first_k](int64_t k, int v, Vector weight) HWY_ATTR {
            HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) {
              sum[i][v] = fused(hn::Set(kTag, factors[i * stride + k]), weight, sum[i][v]);
            }
          });
    }
    HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) {
      HWY_UNROLL(4) for (int v = 0; v < kVectors; ++v) {
        hn::Store(sum[i][v], kTag, sums + i * kThinStride + j + v * kLanes);
      }
    }
  }
}

}  // namespace

void unpack_panels(const PackedWeights& weights, const MatrixBlock& block, int64_t first_k, int64_t depth,
                   Scratch& scratch) {
  if (depth <= 0) return;
  if (unpacks_by_vector(weights)) {
    Staging staging;
    for (int64_t j = 0; j < block.columns; j += kPanelWidth) {
      const Pass pass = {block.first_column + j, std::min(kPanelWidth, block.columns - j), first_k, depth};
      for_each_position<kPanelWidth / kLanes, false>(
          weights, pass, staging, [panel = scratch.slot(0, j)](int64_t k, int v, Vector weight) HWY_ATTR {
            hn::Store(weight, kTag, panel + k * kPanelWidth + v * kLanes);
          });
    }
    return;
  }
  for (int64_t j = 0; j < ceil_divide(block.columns, kLanes) * kLanes; ++j) {
    if (j < block.columns) unpack_line(weights, block.first_column + j, first_k, std::span(scratch.line, depth));
    double* column = scratch.slot(0, j);
    for (int64_t k = 0; k < depth; ++k) column[k * kPanelWidth] = scratch.line[k];
  }
}

void multiply_thin_packed(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target) {
  Scratch& scratch = thread_scratch();
  const int64_t height = product.rows == 1 ? 1 : kThinRows, stride = ceil_divide(product.depth, 8) * 8;
  const Array<double> left(Shape{height, stride});
  for (int64_t k = 0; k < product.depth; k += kThinColumns) {
    pack_rows(product.left, 0, product.rows, product.rows, k, std::min(kThinColumns, product.depth - k), &left[k],
              stride, scratch);
  }
  const bool plain = is_plain(*product.packed);
  const auto run = height == 1 ? (plain ? stream<1, true> : stream<1, false>)
                               : (plain ? stream<kThinRows, true> : stream<kThinRows, false>);
  run(*product.packed, block, left.data(), stride, scratch.sums);
  for (int64_t i = 0; i < product.rows; ++i)
    finish_row(product, i, block, scratch.sums + i * kThinStride, target, scratch);
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

bool unpacks_by_vector(const PackedWeights& weights) {
  return 8 % weights.bits == 0 && weights.bits >= 2 && weights.line_stride * weights.bits % 8 == 0 &&
         weights.block_size >= kLeastVectorBlock && weights.blocks_by_position.empty() && weights.levels.empty() &&
         !weights.bitsandbytes;
}

HWY_EXPORT(multiply_thin_packed);

void multiply_thin_packed(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(multiply_thin_packed)(product, block, target);
}

}  // namespace assay
#endif
