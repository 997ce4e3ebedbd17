#pragma once

#include "reference_ops/primitives/matrix_product.h"

// One thread's share of a matrix product: packing and the register tile.
namespace assay {

inline constexpr int64_t kBlockRows = 512;
inline constexpr int64_t kBlockColumns = 264;
// Blocks start at multiples of this, so that only the last of them has a ragged tile.
inline constexpr int64_t kBlockGrain = 8;

struct MatrixBlock {
  int64_t first_row, first_column;
  int64_t rows, columns;
};

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, Tensor& result, int64_t offset,
                    int64_t row_stride);

}  // namespace assay
