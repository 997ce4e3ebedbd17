#pragma once

#include <cstdint>
#include <type_traits>

namespace assay {

// For elements of 1, 2, 4 or 8 bytes.
void transpose_words(int bytes, const void* from, int64_t from_pitch, int64_t rows, int64_t columns, void* to,
                     int64_t to_pitch);

// `to[column * to_pitch + row] = from[row * from_pitch + column]`, on this thread, for a matrix that fits the cache.
template <class E>
void transpose_tile(const E* from, int64_t from_pitch, int64_t rows, int64_t columns, E* to, int64_t to_pitch) {
  if constexpr (std::is_arithmetic_v<E>) {
    transpose_words(sizeof(E), from, from_pitch, rows, columns, to, to_pitch);
  } else {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) to[column * to_pitch + row] = from[row * from_pitch + column];
    }
  }
}

}  // namespace assay
