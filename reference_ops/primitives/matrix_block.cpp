#include "reference_ops/primitives/matrix_block.h"

#include <algorithm>

#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrix_block.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

// The tile of sums that stays in registers.
constexpr int64_t kTileRows = kLanes == 8 ? 8 : 4;
constexpr int64_t kPanelWidth = 3 * kLanes;
// A strip of the left operand stays in the first-level cache, and the packed right one in the second.
constexpr int64_t kBlockDepth = 256;
// Padded, so that rows do not compete for the same cache sets.
constexpr int64_t kStripStride = kBlockDepth + 8;
constexpr int64_t kSumStride = kBlockColumns;
constexpr int64_t kThinStride = kThinColumns + 8;
constexpr int64_t kPanelStride = kBlockDepth * kPanelWidth + 8;
constexpr int64_t kCacheLine = 64;

struct Scratch {
  // The right operand as panels of [depth][kPanelWidth].
  alignas(64) double panels[kPanelStride * kBlockColumns / kPanelWidth];
  // Rows of the left operand.
  alignas(64) double strip[8 * kStripStride];
  alignas(64) double line[kThinStride];
  alignas(64) double sums[kBlockRows * kSumStride];

  double* slot(int64_t k, uint64_t column) {
    return panels + column / kPanelWidth * kPanelStride + k * kPanelWidth + column % kPanelWidth;
  }
};
static_assert(kBlockColumns % kPanelWidth == 0 && kBlockColumns <= kStripStride &&
              sizeof(Scratch::panels) >= 8 * kThinStride * sizeof(double));

Scratch& thread_scratch() {
  thread_local Tensor memory(ElementType::kUint8, {sizeof(Scratch)});
  return *reinterpret_cast<Scratch*>(memory.mutable_bytes());
}

// Walks the cache lines of a part of a matrix. Weights come from main memory, and packing would wait for each line;
// so the tile asks for the next part, a few lines at a time, while it computes.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) {
    const bool by_rows = matrix.column_stride == 1;
    if (rows <= 0 || columns <= 0 || (!by_rows && matrix.row_stride != 1)) return;
    const int64_t width = info(matrix.tensor->storage()).bytes;
    start_ = reinterpret_cast<uintptr_t>(
        matrix.tensor->bytes(matrix.offset + first_row * matrix.row_stride + first_column * matrix.column_stride));
    stride_ = width * (by_rows ? matrix.row_stride : matrix.column_stride);
    length_ = width * (by_rows ? columns : rows) + kCacheLine - 1;
    runs_ = by_rows ? rows : columns;
  }

  bool done() const { return runs_ <= 0; }

  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(start_ + position_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    position_ += kCacheLine;
    if (position_ < length_) return;
    position_ = 0;
    start_ += stride_;
    --runs_;
  }

 private:
  uintptr_t start_ = 0;
  int64_t stride_ = 0;
  int64_t length_ = 0;
  int64_t runs_ = 0;
  int64_t position_ = 0;
};

struct Upcoming {
  Lookahead strip;
  Lookahead panels;
};

// Widens `rows` rows of a matrix into `to`, and clears the rest up to `height`.
void pack_rows(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t height, int64_t first_column,
               int64_t columns, double* to, int64_t to_stride, Scratch& scratch) {
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t offset = matrix.offset + (first_row + i) * matrix.row_stride + first_column * matrix.column_stride;
    read_line(*matrix.tensor, offset, matrix.column_stride, columns, scratch.line,
              [row = to + i * to_stride](int64_t k, Vector values) HWY_ATTR { hn::Store(values, kTag, row + k); });
  }
  std::fill(to + rows * to_stride, to + height * to_stride, 0.0);
}

// Calls `use(rows, stride)` with a pointer to floats or doubles that holds these rows of a matrix, in place if it can
// be.
template <class Use>
HWY_INLINE void with_rows(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t height, int64_t first_column,
                          int64_t columns, double* room, int64_t room_stride, Scratch& scratch, const Use& use) {
  const bool in_place = matrix.column_stride == 1 && rows == height && columns % kLanes == 0;
  const std::byte* start =
      matrix.tensor->bytes(matrix.offset + first_row * matrix.row_stride + first_column * matrix.column_stride);
  if (in_place && matrix.tensor->storage() == ElementType::kFloat32)
    return use(reinterpret_cast<const float*>(start), matrix.row_stride);
  const bool is_wide = in_place && matrix.tensor->storage() == ElementType::kFloat64;
  if (!is_wide) pack_rows(matrix, first_row, rows, height, first_column, columns, room, room_stride, scratch);
  use(is_wide ? reinterpret_cast<const double*>(start) : room, is_wide ? matrix.row_stride : room_stride);
}

bool has_contiguous_columns(const Matrix& matrix) { return matrix.row_stride == 1 && matrix.column_stride != 1; }

void pack_by_rows(const Matrix& right, const MatrixBlock& block, int64_t first_k, int64_t depth, Scratch& scratch) {
  // Several rows at once, so that each panel is written in whole runs of lines.
  constexpr int64_t kTogether = 8;
  for (int64_t k = 0; k < depth; k += kTogether) {
    const int64_t rows = std::min(kTogether, depth - k);
    with_rows(right, first_k + k, rows, rows, block.first_column, block.columns, scratch.strip, kStripStride, scratch,
              [&](const auto* from, int64_t stride) HWY_ATTR {
                for (int64_t j = 0; j < block.columns; j += kLanes) {
                  double* slot = scratch.slot(k, j);
                  HWY_UNROLL(8) for (int64_t i = 0; i < rows; ++i) {
                    __builtin_prefetch(from + (i + kTogether) * stride + j);
                    hn::Store(load(from + i * stride + j), kTag, slot + i * kPanelWidth);
                  }
                }
              });
  }
}

// For a right operand whose columns are contiguous: calls `use(k, square)` on its rows from k on, transposed in
// registers.
template <class Use>
HWY_INLINE void for_each_square(const Matrix& right, int64_t first_column, int64_t columns, int64_t first_k,
                                int64_t depth, double* room, Scratch& scratch, const Use& use) {
  with_rows(right.transposed(), first_column, std::min(kLanes, columns), kLanes, first_k, depth, room, kStripStride,
            scratch, [&](const auto* from, int64_t stride) HWY_ATTR {
              for (int64_t k = 0; k < depth; k += kLanes) {
                Vector square[kLanes];
                HWY_UNROLL(8) for (int64_t i = 0; i < kLanes; ++i) square[i] = load(from + i * stride + k);
                transpose_square(square);
                use(k, square);
              }
            });
}

void pack_by_columns(const Matrix& right, const MatrixBlock& block, int64_t first_k, int64_t depth, Scratch& scratch) {
  for (int64_t j = 0; j < block.columns; j += kLanes) {
    for_each_square(right, block.first_column + j, block.columns - j, first_k, depth, scratch.strip, scratch,
                    [slot = scratch.slot(0, j)](int64_t k, const Vector(&square)[kLanes]) HWY_ATTR {
                      HWY_UNROLL(8)
                      for (int64_t i = 0; i < kLanes; ++i) hn::Store(square[i], kTag, slot + (k + i) * kPanelWidth);
                    });
  }
}

void pack_windows(const MatrixProduct& product, const MatrixBlock& block, int64_t first_k, int64_t depth,
                  Scratch& scratch) {
  const WindowGather& windows = *product.windows;
  const auto* planes = reinterpret_cast<const double*>(product.right.tensor->bytes(product.right.offset));
  const Ints& taps = windows.tap_offsets();
  const double* sources[kBlockDepth];
  for (int64_t k = 0, plane = first_k / std::ssize(taps), tap = first_k % std::ssize(taps); k < depth; ++k) {
    sources[k] = planes + plane * windows.plane_size() + taps[tap];
    if (++tap == std::ssize(taps)) std::tie(plane, tap) = std::pair(plane + 1, 0);
  }
  for (int64_t j = 0; j < block.columns; j += kLanes) {
    double* slot = scratch.slot(0, j);
    // A vector of positions may span rows of the output: each row's piece overwrites the lanes from its start on.
    for (int64_t lane = 0; lane < std::min(kLanes, block.columns - j);) {
      const int64_t position = block.first_column + j + lane;
      const int64_t shift = windows.position_offset(position) - lane;
      if (lane == 0) {
        for (int64_t k = 0; k < depth; ++k) hn::Store(load(sources[k] + shift), kTag, slot + k * kPanelWidth);
      } else {
        const auto kept = hn::FirstN(kTag, lane);
        for (int64_t k = 0; k < depth; ++k) {
          double* target = slot + k * kPanelWidth;
          hn::Store(hn::IfThenElse(kept, hn::Load(kTag, target), load(sources[k] + shift)), kTag, target);
        }
      }
      lane += windows.row_length() - position % windows.row_length();
    }
  }
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const double* strip, const double* panel, int64_t depth, bool first, double* sums,
                                Upcoming& upcoming) {
  constexpr int64_t kStepsPerFetch = 8;
  Vector tile[kRows][kVectors];
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) {
      tile[i][v] = first ? hn::Zero(kTag) : hn::Load(kTag, sums + i * kSumStride + v * kLanes);
    }
  }
  for (int64_t k = 0; k < depth;) {
    Lookahead& ahead = upcoming.strip.done() ? upcoming.panels : upcoming.strip;
    for (int line = 0; line < 3 && !ahead.done(); ++line) ahead.step();
    for (const int64_t stop = std::min(depth, k + kStepsPerFetch); k < stop; ++k) {
      Vector right[kVectors];
      HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kTag, panel + k * kPanelWidth + v * kLanes);
      HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
        const Vector left = hn::Set(kTag, strip[i * kStripStride + k]);
        HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) tile[i][v] = fused(left, right[v], tile[i][v]);
      }
    }
  }
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) hn::Store(tile[i][v], kTag, sums + i * kSumStride + v * kLanes);
  }
}

template <int kRows>
void multiply_strip(int64_t columns, int64_t depth, bool first, double* sums, Scratch& scratch, Upcoming& upcoming) {
  for (int64_t j = 0; j < columns; j += kPanelWidth) {
    const int64_t rest = columns - j;
    const auto tile = rest > 2 * kLanes ? multiply_tile<kRows, 3>
                      : rest > kLanes   ? multiply_tile<kRows, 2>
                                        : multiply_tile<kRows, 1>;
    tile(scratch.strip, scratch.slot(0, j), depth, first, sums + j, upcoming);
  }
}

// Applies alpha and the addend to one finished row, and rounds it into the result.
void finish_row(const MatrixProduct& product, int64_t row, const MatrixBlock& block, double* sums,
                const MatrixTarget& target, Scratch& scratch) {
  const int64_t offset = target.offset + row * target.row_stride + block.first_column;
  const int64_t columns = block.columns;
  float* floats = target.tensor->storage() == ElementType::kFloat32
                      ? reinterpret_cast<float*>(target.tensor->mutable_bytes(offset))
                      : nullptr;
  const auto add = [=, alpha = hn::Set(kTag, product.alpha)](int64_t j, Vector term) HWY_ATTR {
    const Vector result = fused(alpha, hn::Load(kTag, sums + j), term);
    floats != nullptr ? store_rounded(result, floats + j, columns - j) : hn::Store(result, kTag, sums + j);
  };
  const Matrix* addend = product.addend ? &*product.addend : nullptr;
  const int64_t first =
      addend != nullptr ? addend->offset + row * addend->row_stride + block.first_column * addend->column_stride : 0;
  if (addend != nullptr && addend->column_stride != 0) {
    read_line(*addend->tensor, first, addend->column_stride, columns, scratch.line,
              [&, beta = hn::Set(kTag, product.beta)](int64_t j, Vector values)
                  HWY_ATTR { add(j, hn::Mul(beta, values)); });
  } else {
    Vector same = hn::Set(kTag, -0.0);  // which changes nothing that it is added to
    if (addend != nullptr) {
      read_line(*addend->tensor, first, 0, 1, scratch.line,
                [&](int64_t, Vector value) HWY_ATTR { same = hn::Set(kTag, product.beta * hn::GetLane(value)); });
    }
    for (int64_t j = 0; j < columns; j += kLanes) add(j, same);
  }
  if (floats == nullptr) write(std::span(sums, columns), *target.tensor, offset);
}

// Adds kSteps rows of the right operand, each times its factors in the strip, to the sums.
template <int kRows, int kSteps, class T>
HWY_INLINE void add_rows(const double* strip, const T* right, int64_t stride, int64_t columns, double* sums) {
  Vector left[kRows][kSteps];
  HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(8) for (int k = 0; k < kSteps; ++k) left[i][k] = hn::Set(kTag, strip[i * kStripStride + k]);
  }
  for (int64_t j = 0; j < columns; j += kLanes) {
    Vector sum[kRows];
    HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) sum[i] = hn::Load(kTag, sums + i * kThinStride + j);
    HWY_UNROLL(8) for (int k = 0; k < kSteps; ++k) {
      __builtin_prefetch(right + (k + kSteps) * stride + j, 0, 2);
      const Vector values = load(right + k * stride + j);
      HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) sum[i] = fused(left[i][k], values, sum[i]);
    }
    HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) hn::Store(sum[i], kTag, sums + i * kThinStride + j);
  }
}

template <int kRows>
void stream_rows(const MatrixProduct& product, const MatrixBlock& block, Scratch& scratch) {
  constexpr int kSteps = 4;
  for (int64_t first_k = 0; first_k < product.depth; first_k += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, product.depth - first_k);
    pack_rows(product.left, 0, product.rows, kRows, first_k, depth, scratch.strip, kStripStride, scratch);
    for (int64_t k = 0; k < depth;) {
      const int64_t steps = depth - k >= kSteps ? kSteps : 1;
      with_rows(product.right, first_k + k, steps, steps, block.first_column, block.columns, scratch.panels,
                kThinStride, scratch, [&](const auto* right, int64_t stride) HWY_ATTR {
                  steps == kSteps
                      ? add_rows<kRows, kSteps>(scratch.strip + k, right, stride, block.columns, scratch.sums)
                      : add_rows<kRows, 1>(scratch.strip + k, right, stride, block.columns, scratch.sums);
                });
      k += steps;
    }
  }
}

template <int kRows>
void stream_columns(const MatrixProduct& product, const MatrixBlock& block, Scratch& scratch) {
  // Long passes, so that each column is read in long runs. The left operand's rows lie in the panels.
  constexpr int64_t kPassDepth = sizeof(Scratch::panels) / sizeof(double) / kThinRows / kBlockDepth * kBlockDepth;
  for (int64_t first_k = 0; first_k < product.depth; first_k += kPassDepth) {
    const int64_t pass_depth = std::min(kPassDepth, product.depth - first_k);
    for (int64_t k = 0; k < pass_depth; k += kBlockDepth) {
      for (int i = 0; i < kRows; ++i) {
        pack_rows(product.left, std::min<int64_t>(i, product.rows - 1), 1, 1, first_k + k,
                  std::min(kBlockDepth, pass_depth - k), scratch.panels + i * kPassDepth + k, 0, scratch);
      }
    }
    for (int64_t j = 0; j < block.columns; j += kLanes) {
      Vector sum[kRows];
      HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) sum[i] = hn::Load(kTag, scratch.sums + i * kThinStride + j);
      for (int64_t done = 0; done < pass_depth; done += kBlockDepth) {
        const int64_t depth = std::min(kBlockDepth, pass_depth - done);
        Lookahead ahead(product.right, first_k + done, depth, block.first_column + j + kLanes,
                        std::min(kLanes, block.columns - j - kLanes));
        for_each_square(product.right, block.first_column + j, block.columns - j, first_k + done, depth, scratch.strip,
                        scratch, [&, left = scratch.panels + done](int64_t k, const Vector(&square)[kLanes]) HWY_ATTR {
                          for (int line = 0; line < 5 && !ahead.done(); ++line) ahead.step();
                          HWY_UNROLL(8) for (int64_t step = 0; step < kLanes; ++step) {
                            if (k + step >= depth) break;
                            HWY_UNROLL(4)
                            for (int i = 0; i < kRows; ++i)
                              sum[i] = fused(hn::Set(kTag, left[i * kPassDepth + k + step]), square[step], sum[i]);
                          }
                        });
      }
      HWY_UNROLL(4) for (int i = 0; i < kRows; ++i) hn::Store(sum[i], kTag, scratch.sums + i * kThinStride + j);
    }
  }
}

template <int kRows>
void multiply_thin(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target,
                   Scratch& scratch) {
  for (int i = 0; i < kRows; ++i) std::fill_n(scratch.sums + i * kThinStride, block.columns + kLanes, 0.0);
  has_contiguous_columns(product.right) ? stream_columns<kRows>(product, block, scratch)
                                        : stream_rows<kRows>(product, block, scratch);
  for (int64_t i = 0; i < product.rows; ++i)
    finish_row(product, i, block, scratch.sums + i * kThinStride, target, scratch);
}

}  // namespace

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, const MatrixBlock& next,
                    const MatrixTarget& target) {
  Scratch& scratch = thread_scratch();
  if (is_thin(product))
    return (product.rows == 1 ? multiply_thin<1> : multiply_thin<kThinRows>)(product, block, target, scratch);

  const int64_t passes = std::max<int64_t>(1, ceil_divide(product.depth, kBlockDepth));
  const int64_t pass_depth = ceil_divide(ceil_divide(product.depth, passes), 8) * 8;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t first_k = pass * pass_depth;
    const int64_t depth = std::min(pass_depth, product.depth - first_k);
    if (product.windows != nullptr) {
      pack_windows(product, block, first_k, depth, scratch);
    } else {
      (has_contiguous_columns(product.right) ? pack_by_columns : pack_by_rows)(product.right, block, first_k, depth,
                                                                               scratch);
    }

    const bool last = pass == passes - 1;
    const MatrixBlock& then = last ? next : block;
    const int64_t then_k = last ? 0 : first_k + depth;
    const int64_t then_depth = std::min(pass_depth, product.depth - then_k);
    Upcoming upcoming;
    if (product.windows == nullptr)
      upcoming.panels = {product.right, then_k, then_depth, then.first_column, then.columns};
    for (int64_t i = 0; i < block.rows; i += kTileRows) {
      const int64_t rows = std::min(kTileRows, block.rows - i);
      const int64_t height = rows == 1 ? 1 : rows <= kTileRows / 2 ? kTileRows / 2 : kTileRows;
      const auto strip = height == 1          ? multiply_strip<1>
                         : height < kTileRows ? multiply_strip<kTileRows / 2>
                                              : multiply_strip<kTileRows>;
      // With a single pass, no sums outlive their strip.
      double* sums = scratch.sums + (passes == 1 ? 0 : i * kSumStride);
      pack_rows(product.left, block.first_row + i, rows, height, first_k, depth, scratch.strip, kStripStride, scratch);
      const int64_t below = std::min(kTileRows, block.rows - i - rows);
      upcoming.strip =
          below > 0 ? Lookahead(product.left, block.first_row + i + rows, below, first_k, depth)
                    : Lookahead(product.left, then.first_row, std::min(kTileRows, then.rows), then_k, then_depth);
      strip(block.columns, depth, pass == 0, sums, scratch, upcoming);
      for (int64_t r = 0; r < rows && last; ++r)
        finish_row(product, block.first_row + i + r, block, sums + r * kSumStride, target, scratch);
    }
  }
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(multiply_block);

bool is_thin(const MatrixProduct& product) { return product.rows <= kThinRows && product.windows == nullptr; }

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, const MatrixBlock& next,
                    const MatrixTarget& target) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(multiply_block)(product, block, next, target);
}

}  // namespace assay
#endif
