#include "reference_ops/primitives/matrices/matrix_block.h"

#include <algorithm>

#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrices/matrix_block.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/matrices/matrix_scratch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

struct Upcoming {
  Lookahead strip;
  Lookahead panels;
};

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

}  // namespace

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, const MatrixBlock& next,
                    const MatrixTarget& target) {
  Scratch& scratch = thread_scratch();
  const int64_t passes = std::max<int64_t>(1, ceil_divide(product.depth, kBlockDepth));
  // A pass starts on a whole vector, and on a whole word of packed codes.
  const int64_t grain = product.packed != nullptr ? 32 : 8;
  const int64_t pass_depth = ceil_divide(ceil_divide(product.depth, passes), grain) * grain;
  bool skips_zeros = false;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t first_k = pass * pass_depth;
    const int64_t depth = std::min(pass_depth, product.depth - first_k);
    if (product.windows != nullptr) {
      pack_windows(product, block, first_k, depth, scratch);
    } else if (product.packed != nullptr) {
      unpack_panels(*product.packed, block, first_k, depth, scratch);
    } else {
      (has_contiguous_columns(product.right) ? pack_by_columns : pack_by_rows)(product.right, block, first_k, depth,
                                                                               scratch);
    }
    if (pass == 0) skips_zeros = is_worth_skipping_zeros(block, depth, scratch);
    if (skips_zeros) {
      multiply_skipping_zeros(product, block, first_k, depth, target, scratch);
      continue;
    }

    const bool last = pass == passes - 1;
    const MatrixBlock& then = last ? next : block;
    const int64_t then_k = last ? 0 : first_k + depth;
    const int64_t then_depth = std::min(pass_depth, product.depth - then_k);
    Upcoming upcoming;
    if (reads_right_in_place(product))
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

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, const MatrixBlock& next,
                    const MatrixTarget& target) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(multiply_block)(product, block, next, target);
}

}  // namespace assay
#endif
