#include "reference_ops/primitives/copying/transposition.h"

#include <cstring>

#include "reference_ops/primitives/instruction_set.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference_ops/primitives/copying/transposition.cpp"
#include <hwy/foreach_target.h>

#include "reference_ops/primitives/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

// Squares go through registers, and the edges an element at a time.
template <class Word>
void transpose_as(const void* source, int64_t from_pitch, int64_t rows, int64_t columns, void* target,
                  int64_t to_pitch) {
  constexpr hn::CappedTag<Word, 16> kWords;
  constexpr int64_t kSide = hn::MaxLanes(kWords);
  const auto* from = static_cast<const Word*>(source);
  auto* to = static_cast<Word*>(target);
  const int64_t whole_rows = rows / kSide * kSide;
  const int64_t whole_columns = columns / kSide * kSide;
  for (int64_t column = 0; column < whole_columns; column += kSide) {
    for (int64_t row = 0; row < whole_rows; row += kSide) {
      hn::Vec<decltype(kWords)> square[kSide];
      HWY_UNROLL(16) for (int64_t i = 0; i < kSide; ++i) {
        square[i] = hn::LoadU(kWords, from + (row + i) * from_pitch + column);
      }
      transpose_square(square);
      HWY_UNROLL(16) for (int64_t i = 0; i < kSide; ++i) {
        hn::StoreU(square[i], kWords, to + (column + i) * to_pitch + row);
      }
    }
  }
  const auto move = [=](int64_t row, int64_t column) {
    std::memcpy(to + column * to_pitch + row, from + row * from_pitch + column, sizeof(Word));
  };
  for (int64_t row = whole_rows; row < rows; ++row) {
    for (int64_t column = 0; column < whole_columns; ++column) move(row, column);
  }
  for (int64_t column = whole_columns; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) move(row, column);
  }
}

}  // namespace

void transpose_words(int bytes, const void* from, int64_t from_pitch, int64_t rows, int64_t columns, void* to,
                     int64_t to_pitch) {
  const auto transpose = bytes == 1   ? transpose_as<uint8_t>
                         : bytes == 2 ? transpose_as<uint16_t>
                         : bytes == 4 ? transpose_as<uint32_t>
                                      : transpose_as<uint64_t>;
  transpose(from, from_pitch, rows, columns, to, to_pitch);
}

}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(transpose_words);

void transpose_words(int bytes, const void* from, int64_t from_pitch, int64_t rows, int64_t columns, void* to,
                     int64_t to_pitch) {
  instruction_set();  // tells Highway which targets it may choose
  HWY_DYNAMIC_DISPATCH(transpose_words)(bytes, from, from_pitch, rows, columns, to, to_pitch);
}

}  // namespace assay
#endif
