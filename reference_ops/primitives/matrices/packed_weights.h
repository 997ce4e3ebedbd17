#pragma once

#include <optional>

#include "reference_ops/base/tensor.h"

namespace assay {

// A matrix [lines, length] of low-bit codes, with a scale and a zero point for each block of a line.
// A weight is (code - zero point) * scale, computed in double. The caller has checked the tensors' sizes.
struct PackedWeights {
  // Error bounds need products with the weights' magnitudes and squares too.
  enum class Form { kValues, kMagnitudes, kSquares };

  int64_t lines;
  int64_t length;
  int bits;  // 1 to 8
  // Bytes, each filled from its low bits on. A code may straddle two.
  Tensor codes;
  int64_t line_stride;  // in codes
  int64_t block_size;
  Tensor scales;  // [lines, blocks], of any floating type
  // Floating, like the scales, or bytes that are packed like the codes, with each line starting on a byte.
  std::optional<Tensor> zero_points;
  double default_zero_point = 0;
  // If not empty, the block to which each position of a line belongs.
  Ints blocks_by_position;
  // If not empty, the number for which each code stands.
  std::span<const double> levels;
  // The layout of bitsandbytes: blocks run on from one line into the next, and a byte is filled from its high bits on.
  bool bitsandbytes = false;
  Form form = Form::kValues;

  int64_t blocks() const { return ceil_divide(length, block_size); }
  int64_t zero_point_bytes() const { return ceil_divide(blocks() * bits, 8); }
  double zero_point(int64_t line, int64_t block) const;
};

// Code number `index` of a string of bytes, each filled from its low bits on.
inline unsigned packed_code(const std::byte* bytes, int64_t index, int bits) {
  const uint64_t bit = index * bits;
  unsigned both = std::to_integer<unsigned>(bytes[bit / 8]);
  if (bit % 8 + bits > 8) both |= std::to_integer<unsigned>(bytes[bit / 8 + 1]) << 8;
  return both >> bit % 8 & ((1U << bits) - 1);
}

// The weights of one line, from position `first` on. This is the definition that the product follows.
void unpack_line(const PackedWeights& weights, int64_t line, int64_t first, std::span<double> to);

// result [..., lines] = left [..., length] x transposed weights + bias [lines], with the bits of a MatrixProduct on the
// unpacked weights. It unpacks only as much as fits the cache. `bias` may be null.
Tensor multiply_packed(Tensor result, const Tensor& left, const PackedWeights& weights, const Tensor* bias);

}  // namespace assay
