#include "reference_ops/primitives/matrix_block.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/matrix_block.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

// The tile of sums that stays in registers.
constexpr int64_t kTileRows = kLanes == 8 ? 8 : 4;
constexpr int64_t kTileVectors = 3;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;
// A strip of the left operand stays in the first-level cache, and the packed right one in the second.
constexpr int64_t kBlockDepth = 256;
// Padded, so that rows do not compete for the same cache sets.
constexpr int64_t kStripStride = kBlockDepth + 8;
constexpr int64_t kLineStride = kBlockColumns + 16;

struct Scratch {
  // The right operand as panels of [depth][kPanelWidth].
  alignas(64) double panels[kBlockDepth * kBlockColumns];
  // Rows of the left operand, or columns of the right one on their way into a panel.
  alignas(64) double strip[8 * kStripStride];
  alignas(64) double line[kLineStride + WindowGather::kOverrun];
  alignas(64) double sums[kBlockRows * kLineStride];
};

Scratch& thread_scratch() {
  thread_local Tensor memory(ElementType::kUint8, {sizeof(Scratch)});
  return *reinterpret_cast<Scratch*>(memory.mutable_bytes());
}

HWY_INLINE Vector fused(Vector a, Vector b, Vector c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  for (size_t i = 0; i < kLanes; ++i) {
    c = hn::InsertLane(c, i, std::fma(hn::ExtractLane(a, i), hn::ExtractLane(b, i), hn::ExtractLane(c, i)));
  }
  return c;
#endif
}

HWY_INLINE Vector load(const double* from) { return hn::LoadU(kTag, from); }
HWY_INLINE Vector load(const float* from) { return hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<float, Tag>(), from)); }
HWY_INLINE Vector load(const double* from, int64_t count) { return hn::LoadN(kTag, from, count); }
HWY_INLINE Vector load(const float* from, int64_t count) {
  return hn::PromoteTo(kTag, hn::LoadN(hn::Rebind<float, Tag>(), from, count));
}

// Calls `put(position, vector)` along a line of a tensor. The last vector is filled up with zeros.
template <class Put>
HWY_INLINE void read_line(const Tensor& tensor, int64_t offset, int64_t step, int64_t count, double* line,
                          const Put& put) {
  const auto each = [&](const auto* from) HWY_ATTR {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) put(i, load(from + i));
    if (i < count) put(i, load(from + i, count - i));
  };
  const auto* floats = reinterpret_cast<const float*>(tensor.bytes(offset));
  const auto* doubles = reinterpret_cast<const double*>(tensor.bytes(offset));
  const ElementType storage = tensor.storage();
  if (step == 1 && storage == ElementType::kFloat32) return each(floats);
  if (step != 1 || storage != ElementType::kFloat64) {
    if (step == 1) {
      decode(storage, tensor.bytes(offset), count, line);
    } else if (storage == ElementType::kFloat32) {
      for (int64_t i = 0; i < count; ++i) line[i] = floats[i * step];
    } else if (storage == ElementType::kFloat64) {
      for (int64_t i = 0; i < count; ++i) line[i] = doubles[i * step];
    } else {
      for (int64_t i = 0; i < count; ++i) decode(storage, tensor.bytes(offset + i * step), 1, line + i);
    }
    doubles = line;
  }
  each(doubles);
}

// Widens `rows` rows of a matrix into the strip, and clears the rest up to `height`.
void pack_strip(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t height, int64_t first_column,
                int64_t columns, Scratch& scratch) {
  for (int64_t i = 0; i < rows; ++i) {
    double* row = scratch.strip + i * kStripStride;
    const int64_t offset = matrix.offset + (first_row + i) * matrix.row_stride + first_column * matrix.column_stride;
    read_line(*matrix.tensor, offset, matrix.column_stride, columns, scratch.line,
              [row](int64_t k, Vector values) HWY_ATTR { hn::Store(values, kTag, row + k); });
  }
  std::fill(scratch.strip + rows * kStripStride, scratch.strip + height * kStripStride, 0.0);
}

HWY_INLINE double* panel_slot(Scratch& scratch, int64_t depth, int64_t k, uint64_t column) {
  const int64_t panel_size = (depth + kLanes - 1) / kLanes * kLanes * kPanelWidth;
  return scratch.panels + column / kPanelWidth * panel_size + k * kPanelWidth + column % kPanelWidth;
}

void pack_by_rows(const Matrix& right, const MatrixBlock& block, int64_t first_k, int64_t depth, Scratch& scratch) {
  for (int64_t k = 0; k < depth; ++k) {
    const int64_t offset = right.offset + (first_k + k) * right.row_stride + block.first_column * right.column_stride;
    read_line(*right.tensor, offset, right.column_stride, block.columns, scratch.line,
              [&](int64_t j, Vector values) HWY_ATTR { hn::Store(values, kTag, panel_slot(scratch, depth, k, j)); });
  }
}

// For a right operand whose columns are contiguous: squares of it are transposed in registers.
void pack_by_columns(const Matrix& right, const MatrixBlock& block, int64_t first_k, int64_t depth, Scratch& scratch) {
  for (int64_t j = 0; j < block.columns; j += kLanes) {
    pack_strip(right.transposed(), block.first_column + j, std::min(kLanes, block.columns - j), kLanes, first_k, depth,
               scratch);
    for (int64_t k = 0; k < depth; k += kLanes) {
      Vector square[kLanes];
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kLanes; ++i) square[i] = hn::Load(kTag, scratch.strip + i * kStripStride + k);
#if HWY_TARGET != HWY_SCALAR
      HWY_UNROLL(3) for (int64_t round = 1; round < kLanes; round *= 2) {
        Vector mixed[kLanes];
        HWY_UNROLL(4) for (int64_t i = 0; i < kLanes / 2; ++i) {
          mixed[2 * i] = hn::InterleaveWholeLower(kTag, square[i], square[i + kLanes / 2]);
          mixed[2 * i + 1] = hn::InterleaveWholeUpper(kTag, square[i], square[i + kLanes / 2]);
        }
        HWY_UNROLL(8) for (int64_t i = 0; i < kLanes; ++i) square[i] = mixed[i];
      }
#endif
      double* slot = panel_slot(scratch, depth, k, j);
      HWY_UNROLL(8) for (int64_t i = 0; i < kLanes; ++i) hn::Store(square[i], kTag, slot + i * kPanelWidth);
    }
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
    double* slot = panel_slot(scratch, depth, 0, j);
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
HWY_NOINLINE void multiply_tile(const double* strip, const double* panel, int64_t depth, bool first, double* sums) {
  Vector tile[kRows][kVectors];
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) {
      tile[i][v] = first ? hn::Zero(kTag) : hn::Load(kTag, sums + i * kLineStride + v * kLanes);
    }
  }
  for (int64_t k = 0; k < depth; ++k) {
    Vector right[kVectors];
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kTag, panel + k * kPanelWidth + v * kLanes);
    HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
      const Vector left = hn::Set(kTag, strip[i * kStripStride + k]);
      HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) tile[i][v] = fused(left, right[v], tile[i][v]);
    }
  }
  HWY_UNROLL(8) for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(3) for (int v = 0; v < kVectors; ++v) hn::Store(tile[i][v], kTag, sums + i * kLineStride + v * kLanes);
  }
}

template <int kRows>
void multiply_strip(int64_t columns, int64_t depth, bool first, double* sums, Scratch& scratch) {
  for (int64_t j = 0; j < columns; j += kPanelWidth) {
    const int64_t rest = columns - j;
    const auto tile = rest > 2 * kLanes ? multiply_tile<kRows, 3>
                      : rest > kLanes   ? multiply_tile<kRows, 2>
                                        : multiply_tile<kRows, 1>;
    tile(scratch.strip, panel_slot(scratch, depth, 0, j), depth, first, sums + j);
  }
}

// Applies alpha and the addend to one finished row.
void finish_row(const MatrixProduct& product, int64_t row, const MatrixBlock& block, double* sums, Scratch& scratch) {
  const Vector alpha = hn::Set(kTag, product.alpha);
  if (!product.addend) {
    if (product.alpha == 1) return;
    for (int64_t j = 0; j < block.columns; j += kLanes)
      hn::Store(hn::Mul(alpha, hn::Load(kTag, sums + j)), kTag, sums + j);
    return;
  }
  const Matrix& addend = *product.addend;
  const int64_t offset = addend.offset + row * addend.row_stride + block.first_column * addend.column_stride;
  const Vector beta = hn::Set(kTag, product.beta);
  const auto add = [&](int64_t j, Vector values) HWY_ATTR {
    hn::Store(fused(alpha, hn::Load(kTag, sums + j), hn::Mul(beta, values)), kTag, sums + j);
  };
  if (addend.column_stride != 0)
    return read_line(*addend.tensor, offset, addend.column_stride, block.columns, scratch.line, add);
  const Vector same = hn::Set(kTag, element<double>(*addend.tensor, offset));
  for (int64_t j = 0; j < block.columns; j += kLanes) add(j, same);
}

}  // namespace

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, Tensor& result, int64_t offset,
                    int64_t row_stride) {
  Scratch& scratch = thread_scratch();
  const int64_t passes = std::max<int64_t>(1, ceil_divide(product.depth, kBlockDepth));
  const int64_t pass_depth = ceil_divide(ceil_divide(product.depth, passes), 8) * 8;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t first_k = pass * pass_depth;
    const int64_t depth = std::min(pass_depth, product.depth - first_k);
    if (product.windows != nullptr) {
      pack_windows(product, block, first_k, depth, scratch);
    } else if (product.right.row_stride == 1 && product.right.column_stride != 1) {
      pack_by_columns(product.right, block, first_k, depth, scratch);
    } else {
      pack_by_rows(product.right, block, first_k, depth, scratch);
    }
    for (int64_t i = 0; i < block.rows; i += kTileRows) {
      const int64_t rows = std::min(kTileRows, block.rows - i);
      const int64_t height = rows == 1 ? 1 : rows <= kTileRows / 2 ? kTileRows / 2 : kTileRows;
      const auto strip = height == 1          ? multiply_strip<1>
                         : height < kTileRows ? multiply_strip<kTileRows / 2>
                                              : multiply_strip<kTileRows>;
      // With a single pass, no sums outlive their strip.
      double* sums = scratch.sums + (passes == 1 ? 0 : i * kLineStride);
      pack_strip(product.left, block.first_row + i, rows, height, first_k, depth, scratch);
      strip(block.columns, depth, pass == 0, sums, scratch);
      for (int64_t r = 0; r < rows && pass == passes - 1; ++r) {
        const int64_t row = block.first_row + i + r;
        finish_row(product, row, block, sums + r * kLineStride, scratch);
        write(std::span(sums + r * kLineStride, block.columns), result, offset + row * row_stride + block.first_column);
      }
    }
  }
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(multiply_block);

void multiply_block(const MatrixProduct& product, const MatrixBlock& block, Tensor& result, int64_t offset,
                    int64_t row_stride) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(multiply_block)(product, block, result, offset, row_stride);
}

}  // namespace assay
#endif
