#include "reference_ops/primitives/fold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kTile = 4096;
constexpr int64_t kTileWidth = 256;

template <Fold kHow, class T>
T combine(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (kHow == Fold::kSum) return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    return kHow == Fold::kMaximum ? std::max(a, b) : std::min(a, b);
  } else if constexpr (kHow == Fold::kSum) {
    return a + b;
  } else {
    // The two orders of asking differ only between zeros and at a NaN, where the bits settle it.
    const auto one = std::bit_cast<uint64_t>(kHow == Fold::kMaximum ? std::max(a, b) : std::min(a, b));
    const auto other = std::bit_cast<uint64_t>(kHow == Fold::kMaximum ? std::max(b, a) : std::min(b, a));
    const uint64_t sign = kHow == Fold::kMaximum ? (one ^ other) & uint64_t{1} << 63 : 0;
    return std::bit_cast<double>((one | other) ^ sign);
  }
}

// Folds each of `slabs` matrices into one row of `out`, by laying its lower half on its upper half again and again.
template <Fold kHow, class T>
void fold_rows(T* tile, int64_t slabs, int64_t rows, int64_t width, T* out) {
  vectorized([=] {
    for (int64_t left = rows; left > 1; left -= left / 2) {
      const int64_t count = left / 2 * width;
      for (int64_t slab = 0; slab < slabs; ++slab) {
        T* __restrict upper = tile + slab * rows * width;
        const T* __restrict lower = upper + left * width - count;
        if (count == 1) {
          *upper = combine<kHow>(*upper, *lower);
        } else {
          for (int64_t i = 0; i < count; ++i) upper[i] = combine<kHow>(upper[i], lower[i]);
        }
      }
    }
    if (width == 1) {
      for (int64_t slab = 0; slab < slabs; ++slab) out[slab] = tile[slab * rows];
    } else {
      for (int64_t slab = 0; slab < slabs; ++slab) std::copy_n(tile + slab * rows * width, width, out + slab * width);
    }
  });
}

// Folds each lane to one value for each tile that it crosses: the result is [outer, tiles, inner].
template <class T>
Array<T> fold_tiles(const Tensor& input, const Lanes& lanes, Fold how, FunctionRef<void(std::span<T>)> to_terms) {
  const auto fold_tile = how == Fold::kSum       ? fold_rows<Fold::kSum, T>
                         : how == Fold::kMaximum ? fold_rows<Fold::kMaximum, T>
                                                 : fold_rows<Fold::kMinimum, T>;
  const int64_t width = std::min(lanes.inner, kTileWidth);
  const int64_t height = std::min(lanes.length, kTile / width);
  const bool whole_rows = width == lanes.inner;
  const int64_t depth = whole_rows && height == lanes.length ? kTile / (height * width) : 1;
  const Shape grid = {ceil_divide(lanes.outer, depth), ceil_divide(lanes.length, height),
                      ceil_divide(lanes.inner, width)};
  Array<T> result(Tensor(kStorageOf<T>, {lanes.outer, grid[1], lanes.inner}));
  parallel_for(element_count(grid), depth * height * width / 2 + 1, [&](int64_t begin, int64_t end) {
    alignas(64) std::array<T, kTile> tile;
    Ints at = unravel(begin, grid);
    for (int64_t i = begin; i < end; ++i, advance(at, grid)) {
      const int64_t slab = at[0] * depth;
      const int64_t row = at[1] * height;
      const int64_t column = at[2] * width;
      const int64_t slabs = std::min(depth, lanes.outer - slab);
      const int64_t rows = std::min(height, lanes.length - row);
      const int64_t columns = std::min(width, lanes.inner - column);
      const int64_t offset = (slab * lanes.length + row) * lanes.inner + column;
      const std::span<T> terms(tile.data(), slabs * rows * columns);
      if (whole_rows) {
        read(input, offset, terms);
      } else {
        for (int64_t k = 0; k < rows; ++k) read(input, offset + k * lanes.inner, terms.subspan(k * columns, columns));
      }
      to_terms(terms);
      fold_tile(tile.data(), slabs, rows, columns, &result[(slab * grid[1] + at[1]) * lanes.inner + column]);
    }
  });
  return result;
}

template <class T>
T of_no_terms(ElementType type, Fold how) {
  if (how == Fold::kSum) return 0;
  if (is_floating(type)) return static_cast<T>(how == Fold::kMaximum ? -HUGE_VAL : HUGE_VAL);
  return how == Fold::kMaximum ? static_cast<T>(lowest_integer(type)) : static_cast<T>(largest_integer(type));
}

}  // namespace

template <Arithmetic T>
Array<T> fold(const Tensor& input, const Ints& axes, Fold how, FunctionRef<void(std::span<T>)> to_terms) {
  Shape folded = input.shape();
  for (const int64_t axis : axes) folded[axis] = 1;
  if (input.size() == 0) {
    const Array<T> result(folded);
    std::ranges::fill(result, of_no_terms<T>(input.type(), how));
    return result;
  }

  const auto unchanged = [](std::span<T>) {};
  Tensor partial = input;
  Shape shape = input.shape();
  do {
    // The last run of neighbouring axes that are still to fold.
    int64_t last = input.rank();
    while (last > 0 && shape[last - 1] == folded[last - 1]) --last;
    int64_t first = last;
    while (first > 0 && folded[first - 1] == 1) --first;
    partial = fold_tiles<T>(partial, Lanes(shape, first, last), how, std::exchange(to_terms, unchanged));
    std::fill(shape.begin() + first, shape.begin() + last, 1);
    if (first < last) shape[first] = partial.dim(1);
  } while (shape != folded);
  return Array<T>(partial.reshaped(folded));
}

template Array<double> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<double>)>);
template Array<int64_t> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<int64_t>)>);
template Array<uint64_t> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<uint64_t>)>);

}  // namespace assay
