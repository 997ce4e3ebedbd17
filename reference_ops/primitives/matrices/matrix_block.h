#pragma once

#include "reference_ops/primitives/matrices/matrix_product.h"

// One thread's share of a matrix product: packing and the register tile.
namespace assay {

// Blocks start at multiples of this, so that only the last of them has a ragged tile.
inline constexpr int64_t kBlockGrain = 8;
inline constexpr int64_t kBlockRows = 512;
inline constexpr int64_t kBlockColumns = 216;
// With so few rows the right operand is not worth packing: it streams through, in wider blocks.
inline constexpr int64_t kThinRows = 4;
inline constexpr int64_t kThinColumns = 1024;

// Packed weights with shorter blocks, or in a rare layout, are unpacked one by one.
inline constexpr int64_t kLeastVectorBlock = 16;
bool unpacks_by_vector(const PackedWeights& weights);

inline bool reads_right_in_place(const MatrixProduct& product) {
  return product.windows == nullptr && product.packed == nullptr;
}
inline bool is_thin(const MatrixProduct& product) {
  return product.rows <= kThinRows && product.windows == nullptr &&
         (product.packed == nullptr || unpacks_by_vector(*product.packed));
}
inline bool has_contiguous_columns(const Matrix& matrix) { return matrix.row_stride == 1 && matrix.column_stride != 1; }

struct MatrixBlock {
  int64_t first_row, first_column;
  int64_t rows, columns;
};

// Where row i of a product goes: from element `offset + i * row_stride` of a tensor.
struct MatrixTarget {
  Tensor* tensor;
  int64_t offset, row_stride;
};

// `next` is the block that this thread will probably take next, whose operands are fetched ahead; it may be empty.
void multiply_block(const MatrixProduct& product, const MatrixBlock& block, const MatrixBlock& next,
                    const MatrixTarget& target);
// In its place where `is_thin`.
void multiply_thin(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target);
void multiply_thin_packed(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target);

}  // namespace assay
