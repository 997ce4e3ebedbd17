// A product whose right operand is largely zeros, as after a Relu. Each lane of a vector follows one row, so that a
// zero can be left out of all the sums at once.
#include <algorithm>

#include "reference_ops/primitives/matrices/matrix_block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrices/matrix_sparse.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/matrices/matrix_scratch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

constexpr int kGroupVectors = kGroupRows / kLanes;
// With a larger share of the terms left to add, the register tile is faster.
constexpr double kDensestShare = 0.72;

void mark_nonzero(int64_t columns, int64_t first_k, int64_t depth, uint64_t* marks, Scratch& scratch) {
  constexpr int kVectors = kPanelWidth / kLanes;
  for (int64_t j = 0; j < columns; j += kPanelWidth) {
    const double* panel = scratch.slot(first_k, j);
    Words bit = hn::Set(kWordTag, 1), bits[kVectors];
    HWY_UNROLL(3) for (Words& each : bits) each = hn::Zero(kWordTag);
    for (int64_t k = 0; k < depth; ++k, bit = hn::Add(bit, bit)) {
      HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) {
        const auto is_zero = hn::Eq(hn::Load(kTag, panel + k * kPanelWidth + v * kLanes), hn::Zero(kTag));
        bits[v] = hn::Or(bits[v], hn::IfThenZeroElse(hn::RebindMask(kWordTag, is_zero), bit));
      }
    }
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) hn::Store(bits[v], kWordTag, marks + j + v * kLanes);
  }
}

// Says whether all are finite: otherwise their products with zero are NaN, and cannot be left out.
bool pack_group(const Matrix& left, int64_t first_row, int64_t rows, int64_t first_k, int64_t depth, Scratch& scratch) {
  Vector total = hn::Zero(kTag);
  for (int64_t i = 0; i < kGroupRows; i += kLanes) {
    for_each_square(left.transposed(), first_row + std::min(i, rows), std::max<int64_t>(rows - i, 0), first_k, depth,
                    scratch.strip, scratch,
                    [&total, to = scratch.group + i](int64_t k, const Vector(&square)[kLanes]) HWY_ATTR {
                      Vector sum = square[0];
                      HWY_UNROLL(8) for (int64_t step = 0; step < kLanes; ++step) {
                        hn::Store(square[step], kTag, to + (k + step) * kGroupRows);
                        if (step > 0) sum = hn::Add(sum, square[step]);
                      }
                      total = hn::Add(total, sum);
                    });
  }
  return hn::AllTrue(kTag, hn::IsFinite(total));
}

// Adds the terms that `chosen` marks to one column's sums. A zero term changes no sum but -0, which underflow can give.
// So if it has left terms out and ends with such a sum, it stores nothing and says so.
HWY_INLINE bool add_terms(uint64_t chosen, bool is_complete, const double* group, const double* column, bool first,
                          double* sums) {
  Vector sum[kGroupVectors];
  HWY_UNROLL(8) for (int v = 0; v < kGroupVectors; ++v) {
    sum[v] = first ? hn::Zero(kTag) : hn::Load(kTag, sums + v * kLanes);
  }
  for (; chosen != 0; chosen &= chosen - 1) {
    const uint64_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(chosen);
    const Vector right = hn::Set(kTag, column[k * kPanelWidth]);
    const double* left = group + k * kGroupRows;
    HWY_UNROLL(8) for (int v = 0; v < kGroupVectors; ++v) {
      sum[v] = fused(hn::Load(kTag, left + v * kLanes), right, sum[v]);
    }
  }
  auto has_minus_zero = hn::MaskFalse(kWordTag);
  HWY_UNROLL(8) for (const Vector& each : sum) {
    has_minus_zero = hn::Or(has_minus_zero, hn::Eq(hn::BitCast(kWordTag, each), hn::Set(kWordTag, 1ULL << 63)));
  }
  if (!is_complete && !hn::AllFalse(kWordTag, has_minus_zero)) return false;
  HWY_UNROLL(8) for (int v = 0; v < kGroupVectors; ++v) hn::Store(sum[v], kTag, sums + v * kLanes);
  return true;
}

HWY_NOINLINE void multiply_group(int64_t columns, int64_t first_k, int64_t depth, const uint64_t* marks, bool is_finite,
                                 bool first, const double* group, double* sums, Lookahead ahead, Scratch& scratch) {
  const uint64_t all = ~uint64_t{0} >> (kGroupDepth - depth);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t line = 0; line < kLanes && !ahead.done(); ++line) ahead.step();
    uint64_t chosen = is_finite ? marks[j] & all : all;
    while (!add_terms(chosen, chosen == all, group, scratch.slot(first_k, j), first, sums + j * kGroupRows))
      chosen = all;
  }
}

void finish_group(const MatrixProduct& product, const MatrixBlock& group, const double* sums,
                  const MatrixTarget& target, Scratch& scratch) {
  for (int64_t i = 0; i < group.rows; i += kLanes) {
    for (int64_t j = 0; j < group.columns; j += kLanes) {
      Vector square[kLanes];
      HWY_UNROLL(8) for (int64_t c = 0; c < kLanes; ++c) square[c] = hn::Load(kTag, sums + (j + c) * kGroupRows + i);
      transpose_square(square);
      HWY_UNROLL(8)
      for (int64_t r = 0; r < kLanes; ++r) hn::Store(square[r], kTag, scratch.strip + r * kStripStride + j);
    }
    for (int64_t r = 0; r < std::min(kLanes, group.rows - i); ++r)
      finish_row(product, group.first_row + i + r, group, scratch.strip + r * kStripStride, target, scratch);
  }
}

}  // namespace

bool is_worth_skipping_zeros(const MatrixBlock& block, int64_t depth, Scratch& scratch) {
  const double filled = 1.0 * block.rows / (ceil_divide(block.rows, kGroupRows) * kGroupRows);
  if (filled < 0.7 || depth < kGroupDepth || block.columns < 32) return false;
  // A sample, with a step that shares no factor with the usual numbers of taps.
  constexpr int64_t kStep = 11;
  int64_t zeros = 0, seen = 0;
  for (int64_t j = 0; j + kLanes <= block.columns; j += kLanes) {
    for (int64_t k = j / kLanes % kStep; k < depth; k += kStep, seen += kLanes)
      zeros += hn::CountTrue(kTag, hn::Eq(hn::Load(kTag, scratch.slot(k, j)), hn::Zero(kTag)));
  }
  return seen - zeros < kDensestShare * filled * seen;
}

void multiply_skipping_zeros(const MatrixProduct& product, const MatrixBlock& block, int64_t first_k, int64_t depth,
                             const MatrixTarget& target, Scratch& scratch) {
  alignas(64) uint64_t marks[kBlockDepth / kGroupDepth][kBlockColumns];
  for (int64_t k = 0; k < depth; k += kGroupDepth)
    mark_nonzero(block.columns, k, std::min(kGroupDepth, depth - k), marks[k / kGroupDepth], scratch);
  for (int64_t i = 0; i < block.rows; i += kGroupRows) {
    const MatrixBlock group = {block.first_row + i, block.first_column, std::min(kGroupRows, block.rows - i),
                               block.columns};
    // With a single pass, no sums outlive their group.
    double* sums = scratch.sums + (depth == product.depth ? 0 : i * kSumStride);
    for (int64_t k = 0; k < depth; k += kGroupDepth) {
      const int64_t steps = std::min(kGroupDepth, depth - k);
      const bool is_finite = pack_group(product.left, group.first_row, group.rows, first_k + k, steps, scratch);
      const bool goes_on = k + steps < depth;
      const int64_t next_i = goes_on ? i : i + kGroupRows < block.rows ? i + kGroupRows : 0;
      const int64_t next_k = first_k + (goes_on || next_i == 0 ? k + steps : 0);
      const Lookahead ahead(product.left, block.first_row + next_i, std::min(kGroupRows, block.rows - next_i), next_k,
                            std::min(kGroupDepth, product.depth - next_k));
      multiply_group(block.columns, k, steps, marks[k / kGroupDepth], is_finite, first_k + k == 0, scratch.group, sums,
                     ahead, scratch);
    }
    if (first_k + depth == product.depth) finish_group(product, group, sums, target, scratch);
  }
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
