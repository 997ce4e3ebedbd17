#include "reference_ops/primitives/matrices/matrix_product.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/matrices/matrix_block.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// A vector of fused multiply-adds costs about what moving one element does.
constexpr int64_t kTermsPerCost = 16;

struct Grid {
  int64_t row_blocks, column_blocks;
};

// Every block packs its own share of both operands, so the fewest and squarest blocks that fill the threads win.
Grid choose_grid(const MatrixProduct& product) {
  const Grid least = {ceil_divide(product.rows, kBlockRows),
                      ceil_divide(product.columns, is_thin(product) ? kThinColumns : kBlockColumns)};
  const int64_t threads = spare_threads();
  if (threads == 1 || 1.0 * product.rows * product.depth * product.columns < 1e5) return least;
  Grid best = least;
  double best_time = INFINITY;
  for (int64_t rows = least.row_blocks; rows <= least.row_blocks + (is_thin(product) ? 0 : threads); ++rows) {
    for (int64_t columns = least.column_blocks; columns <= least.column_blocks + threads; ++columns) {
      const double height = ceil_divide(ceil_divide(product.rows, kBlockGrain), rows) * kBlockGrain;
      const double width = ceil_divide(ceil_divide(product.columns, kBlockGrain), columns) * kBlockGrain;
      constexpr double kPackingCost = 8;
      const double time = ceil_divide(rows * columns, threads) * (height * width + kPackingCost * (height + width));
      if (time < best_time) std::tie(best, best_time) = std::pair(Grid{rows, columns}, time);
    }
  }
  return best;
}

// Where part `index` of `parts` starts, in whole grains.
int64_t boundary(int64_t size, int64_t parts, int64_t index) {
  return std::min(size, ceil_divide(size, kBlockGrain) * index / parts * kBlockGrain);
}

void multiply_integers(const Tensor& left, const Tensor& right, int64_t rows, int64_t depth, int64_t columns,
                       Tensor& result, int64_t offset) {
  const Array<const uint64_t> a = widen<uint64_t>(left);
  const Array<const uint64_t> b = widen<uint64_t>(right);
  parallel_for(rows, depth * columns / 4, [&](int64_t begin, int64_t end) {
    const Array<uint64_t> sums(Shape{columns});
    for (int64_t i = begin; i < end; ++i) {
      std::ranges::fill(sums, 0);
      vectorized([&, width = columns, out = sums.data()] {
        for (int64_t k = 0; k < depth; ++k) {
          const uint64_t factor = a[i * depth + k];
          const uint64_t* __restrict row = &b[k * width];
          for (int64_t j = 0, stop = width; j < stop; ++j) out[j] += factor * row[j];
        }
      });
      write(sums.span(), result, offset + i * columns);
    }
  });
}

// Whether every partial sum is an integer that double holds exactly.
bool exact_in_double(const Tensor& left, const Tensor& right, int64_t depth) {
  return std::ldexp(depth, info(left.storage()).bits + info(right.storage()).bits) <= 0x1p53;
}

}  // namespace

void multiply(const MatrixProduct& product, Tensor& result, int64_t offset, int64_t row_stride) {
  if (product.rows == 0 || product.columns == 0) return;
  if (product.columns == 1 && product.rows > kThinRows && row_stride == 1 && reads_right_in_place(product)) {
    // A column of sums would fill one lane of each vector; as a row it fills them all.
    MatrixProduct turned = {1,       product.depth, product.rows, product.right.transposed(), product.left.transposed(),
                            nullptr, product.alpha, product.beta};
    if (product.addend) turned.addend = product.addend->transposed();
    return multiply(turned, result, offset, 0);
  }
  const Grid grid = choose_grid(product);
  const int64_t blocks = grid.row_blocks * grid.column_blocks;
  const int64_t cost = product.rows * product.columns / blocks * (1 + product.depth / kTermsPerCost) +
                       product.depth * (product.rows + product.columns) / blocks;
  const auto block_at = [&](int64_t index) {
    const int64_t i = index % grid.row_blocks;
    const int64_t j = index / grid.row_blocks;
    MatrixBlock block{boundary(product.rows, grid.row_blocks, i), boundary(product.columns, grid.column_blocks, j)};
    block.rows = boundary(product.rows, grid.row_blocks, i + 1) - block.first_row;
    block.columns = boundary(product.columns, grid.column_blocks, j + 1) - block.first_column;
    return block;
  };
  parallel_for(blocks, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const MatrixBlock block = block_at(index);
      const MatrixBlock next = index + 1 < blocks ? block_at(index + 1) : MatrixBlock{};
      if (block.rows == 0 || block.columns == 0) continue;
      const MatrixTarget target = {&result, offset, row_stride};
      const auto thin = product.packed != nullptr ? multiply_thin_packed : multiply_thin;
      is_thin(product) ? thin(product, block, target) : multiply_block(product, block, next, target);
    }
  });
}

Shape matmul_shape(const Shape& left, const Shape& right) {
  require(left.size() >= 2 && right.size() >= 2 && left.back() == right.end()[-2], "cannot multiply shapes ", left,
          " and ", right);
  const Shape batch = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  return joined(batch, {left.end()[-2], right.back()});
}

Tensor matmul(Tensor result, const Tensor& left, const Tensor& right) {
  require(result.shape() == matmul_shape(left.shape(), right.shape()), "internal fault: a product has the wrong shape");
  if (result.size() == 0) return result;
  const int64_t depth = left.dim(-1);
  const int64_t columns = right.dim(-1);
  // Against a single right operand, the whole batch is one tall matrix.
  const bool tall = element_count(right.shape(), 0, right.rank() - 2) == 1;
  const int64_t rows = tall ? result.size() / columns : left.dim(-2);
  const auto batch_of = [tall](const Tensor& t) {
    return tall ? Shape{} : Shape(t.shape().begin(), t.shape().end() - 2);
  };
  const Shape batch = batch_of(result);
  const Ints left_strides = broadcast_strides(batch_of(left), batch);
  const Ints right_strides = broadcast_strides(batch_of(right), batch);
  const bool wraps = !is_floating(result.storage()) && !exact_in_double(left, right, depth);

  parallel_for(element_count(batch), rows * columns * (1 + depth / kTermsPerCost), [&](int64_t begin, int64_t end) {
    Ints index = unravel(begin, batch);
    for (int64_t i = begin; i < end; ++i, advance(index, batch)) {
      const int64_t a = offset_of(index, left_strides) * rows * depth;
      const int64_t b = offset_of(index, right_strides) * depth * columns;
      if (wraps) {
        multiply_integers(left.part(a, {rows, depth}), right.part(b, {depth, columns}), rows, depth, columns, result,
                          i * rows * columns);
      } else {
        multiply({rows, depth, columns, Matrix::row_major(left, a, depth), Matrix::row_major(right, b, columns)},
                 result, i * rows * columns, columns);
      }
    }
  });
  return result;
}

}  // namespace assay
