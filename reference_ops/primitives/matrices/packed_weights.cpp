#include "reference_ops/primitives/matrices/packed_weights.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {

double PackedWeights::zero_point(int64_t line, int64_t block) const {
  if (!zero_points) return default_zero_point;
  if (is_floating(zero_points->type())) return element<double>(*zero_points, line * blocks() + block);
  return packed_code(zero_points->bytes(line * zero_point_bytes()), block, bits);
}

void unpack_line(const PackedWeights& weights, int64_t line, int64_t first, std::span<double> to) {
  const std::byte* codes = weights.codes.bytes();
  const int bits = weights.bits;
  const int64_t line_start = line * weights.line_stride;
  const int64_t flip = weights.bitsandbytes ? 8 / bits - 1 : 0;
  const int64_t first_scale = weights.bitsandbytes ? 0 : line * weights.blocks();
  const bool scattered = !weights.blocks_by_position.empty();
  for (int64_t i = 0; i < std::ssize(to);) {
    const int64_t position = first + i + (weights.bitsandbytes ? line_start : 0);
    const int64_t block = scattered ? weights.blocks_by_position[position] : position / weights.block_size;
    const int64_t run = scattered ? 1 : weights.block_size - position % weights.block_size;
    const double scale = element<double>(weights.scales, first_scale + block);
    const double zero = weights.zero_point(line, block);
    for (const int64_t stop = i + std::min(run, std::ssize(to) - i); i < stop; ++i) {
      const unsigned code = packed_code(codes, (line_start + first + i) ^ flip, bits);
      to[i] = ((weights.levels.empty() ? code : weights.levels[code]) - zero) * scale;
    }
  }
  if (weights.form == PackedWeights::Form::kValues) return;
  for (double& weight : to)
    weight = weights.form == PackedWeights::Form::kSquares ? weight * weight : std::fabs(weight);
}

Tensor multiply_packed(Tensor result, const Tensor& left, const PackedWeights& weights, const Tensor* bias) {
  if (result.size() == 0) return result;
  MatrixProduct product = {result.size() / weights.lines, weights.length, weights.lines,
                           Matrix::row_major(left, 0, weights.length)};
  product.packed = &weights;
  if (bias != nullptr) product.addend = Matrix{bias, 0, 0, 1};
  multiply(product, result, 0, weights.lines);
  return result;
}

}  // namespace assay
