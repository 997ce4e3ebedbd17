// A product of a few rows, whose right operand streams through unpacked.
#include <algorithm>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/matrices/matrix_block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrices/matrix_thin.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/matrices/matrix_scratch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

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
void stream(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target, Scratch& scratch) {
  for (int i = 0; i < kRows; ++i) std::fill_n(scratch.sums + i * kThinStride, block.columns + kLanes, 0.0);
  has_contiguous_columns(product.right) ? stream_columns<kRows>(product, block, scratch)
                                        : stream_rows<kRows>(product, block, scratch);
  for (int64_t i = 0; i < product.rows; ++i)
    finish_row(product, i, block, scratch.sums + i * kThinStride, target, scratch);
}

}  // namespace

void multiply_thin(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target) {
  (product.rows == 1 ? stream<1> : stream<kThinRows>)(product, block, target, thread_scratch());
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(multiply_thin);

void multiply_thin(const MatrixProduct& product, const MatrixBlock& block, const MatrixTarget& target) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(multiply_thin)(product, block, target);
}

}  // namespace assay
#endif
