// What the tiled and the thin matrix product share: a thread's scratch space, reading into it, and writing out of it.
#if defined(ASSAY_MATRIX_SCRATCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_MATRIX_SCRATCH_INL
#undef ASSAY_MATRIX_SCRATCH_INL
#else
#define ASSAY_MATRIX_SCRATCH_INL
#endif

#include "reference_ops/primitives/matrices/matrix_block.h"
#include "reference_ops/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {

using WordTag = hn::Rebind<uint64_t, Tag>;
using Words = hn::Vec<WordTag>;
inline constexpr WordTag kWordTag;

// The tile of sums that stays in registers.
inline constexpr int64_t kTileRows = kLanes == 8 ? 8 : 4;
inline constexpr int64_t kPanelWidth = 3 * kLanes;
// A strip of the left operand stays in the first-level cache, and the packed right one in the second.
inline constexpr int64_t kBlockDepth = 256;
// Padded, so that rows do not compete for the same cache sets.
inline constexpr int64_t kStripStride = kBlockDepth + 8;
inline constexpr int64_t kSumStride = kBlockColumns;
inline constexpr int64_t kThinStride = kThinColumns + 8;
inline constexpr int64_t kPanelStride = kBlockDepth * kPanelWidth + 8;
inline constexpr int64_t kCacheLine = 64;
// Where zeros are skipped, the rows whose sums stay in registers, and the terms that one word of bits marks.
inline constexpr int64_t kGroupRows = 8 * kLanes;
inline constexpr int64_t kGroupDepth = 64;

struct Scratch {
  // The right operand as panels of [depth][kPanelWidth].
  alignas(64) double panels[kPanelStride * kBlockColumns / kPanelWidth];
  // Rows of the left operand.
  alignas(64) double strip[8 * kStripStride];
  // A part of the left operand as [kGroupDepth][kGroupRows].
  alignas(64) double group[kGroupDepth * kGroupRows];
  alignas(64) double line[kThinStride];
  alignas(64) double sums[kBlockRows * kSumStride];

  double* slot(int64_t k, uint64_t column) {
    return panels + column / kPanelWidth * kPanelStride + k * kPanelWidth + column % kPanelWidth;
  }
};
static_assert(kBlockColumns % kPanelWidth == 0 && kBlockColumns <= kStripStride &&
              sizeof(Scratch::panels) >= 8 * kThinStride * sizeof(double));

inline Scratch& thread_scratch() {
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

// Widens `rows` rows of a matrix into `to`, and clears the rest up to `height`.
inline void pack_rows(const Matrix& matrix, int64_t first_row, int64_t rows, int64_t height, int64_t first_column,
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

// Fills the panels with rows [first_k, first_k + depth) of a packed right operand.
void unpack_panels(const PackedWeights& weights, const MatrixBlock& block, int64_t first_k, int64_t depth,
                   Scratch& scratch);

// Judges by the panels, which hold the block's first `depth` rows of the right operand.
bool is_worth_skipping_zeros(const MatrixBlock& block, int64_t depth, Scratch& scratch);
// One pass over the panels. It keeps the sums in its own layout, so it must make all of a block's passes.
void multiply_skipping_zeros(const MatrixProduct& product, const MatrixBlock& block, int64_t first_k, int64_t depth,
                             const MatrixTarget& target, Scratch& scratch);

// Applies alpha and the addend to one finished row, and rounds it into the result.
inline void finish_row(const MatrixProduct& product, int64_t row, const MatrixBlock& block, double* sums,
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

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
