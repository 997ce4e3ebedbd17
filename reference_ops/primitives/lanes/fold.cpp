#include "reference_ops/primitives/lanes/fold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"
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
    using Bits = std::conditional_t<sizeof(T) == sizeof(uint64_t), uint64_t, uint32_t>;
    const auto one = std::bit_cast<Bits>(kHow == Fold::kMaximum ? std::max(a, b) : std::min(a, b));
    const auto other = std::bit_cast<Bits>(kHow == Fold::kMaximum ? std::max(b, a) : std::min(b, a));
    const Bits sign = kHow == Fold::kMaximum ? (one ^ other) & std::bit_cast<Bits>(T{-0.0}) : 0;
    return std::bit_cast<T>((one | other) ^ sign);
  }
}

constexpr int64_t kAtOnce = 8;

// The first three halvings of `fold_rows`, straight from a tensor's own elements, which for extremes stay narrow.
template <Fold kHow, class Stored, class T>
void fold_stored(const std::byte* from, int64_t stride, int64_t count, T* to) {
  using Term = std::conditional_t<kHow == Fold::kSum, T, Stored>;
  vectorized([=] {
    const auto* in = reinterpret_cast<const Stored*>(from);
    T* out = to;
    const int64_t apart = stride, end = count;
#pragma GCC ivdep
    for (int64_t i = 0; i < end; ++i) {
      const auto two = [&](int k) { return combine<kHow, Term>(in[i + k * apart], in[i + (k + 4) * apart]); };
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number
      out[i] = combine<kHow>(combine<kHow>(two(0), two(2)), combine<kHow>(two(1), two(3)));
    }
  });
}

// `fold_stored` for the commonest storages, and null for the rest.
template <Fold kHow, class T>
auto stored_folder(ElementType storage) -> void (*)(const std::byte*, int64_t, int64_t, T*) {
  if (storage == kStorageOf<T>) return fold_stored<kHow, T, T>;
  if constexpr (std::is_same_v<T, double>) {
    return storage == ElementType::kFloat32 ? fold_stored<kHow, float, T> : nullptr;
  } else if constexpr (std::is_signed_v<T>) {
    return storage == ElementType::kInt8 ? fold_stored<kHow, int8_t, T> : nullptr;
  } else {
    return storage == ElementType::kUint8 ? fold_stored<kHow, uint8_t, T> : nullptr;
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

template <class T>
using ToTerms = FunctionRef<void(std::span<T>)>;

// Folds each lane to one value for each tile that it crosses: the result is [outer, tiles, inner].
template <Fold kHow, class T>
Array<T> fold_tiles(const Tensor& input, const Lanes& lanes, const ToTerms<T>* to_terms) {
  const auto fold_first = to_terms == nullptr ? stored_folder<kHow, T>(input.storage()) : nullptr;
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
      T* out = &result[(slab * grid[1] + at[1]) * lanes.inner + column];
      if (fold_first != nullptr && rows % kAtOnce == 0 && rows * columns >= kTileWidth) {
        const int64_t left = rows / kAtOnce;
        // The runs are slabs if rows are whole, and otherwise the rows of one slab.
        const int64_t run = whole_rows ? left * columns : columns;
        const int64_t pitch = whole_rows ? rows * columns : lanes.inner;
        for (int64_t k = 0; k < (whole_rows ? slabs : left); ++k) {
          fold_first(input.bytes(offset + k * pitch), left * lanes.inner, run, &tile[k * run]);
        }
        fold_rows<kHow>(tile.data(), slabs, left, columns, out);
        continue;
      }
      const std::span<T> terms(tile.data(), slabs * rows * columns);
      if (whole_rows) {
        read(input, offset, terms);
      } else {
        for (int64_t k = 0; k < rows; ++k) read(input, offset + k * lanes.inner, terms.subspan(k * columns, columns));
      }
      if (to_terms != nullptr) (*to_terms)(terms);
      fold_rows<kHow>(tile.data(), slabs, rows, columns, out);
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

template <class T>
Array<T> fold_axes(const Tensor& input, const Ints& axes, Fold how, const ToTerms<T>* to_terms) {
  Shape folded = input.shape();
  for (const int64_t axis : axes) folded[axis] = 1;
  if (input.size() == 0) {
    const Array<T> result(folded);
    std::ranges::fill(result, of_no_terms<T>(input.type(), how));
    return result;
  }

  const auto fold_once = how == Fold::kSum       ? fold_tiles<Fold::kSum, T>
                         : how == Fold::kMaximum ? fold_tiles<Fold::kMaximum, T>
                                                 : fold_tiles<Fold::kMinimum, T>;
  Tensor partial = input;
  Shape shape = input.shape();
  do {
    // The last run of neighbouring axes that are still to fold.
    int64_t last = input.rank();
    while (last > 0 && shape[last - 1] == folded[last - 1]) --last;
    int64_t first = last;
    while (first > 0 && folded[first - 1] == 1) --first;
    partial = fold_once(partial, Lanes(shape, first, last), std::exchange(to_terms, nullptr));
    std::fill(shape.begin() + first, shape.begin() + last, 1);
    if (first < last) shape[first] = partial.dim(1);
  } while (shape != folded);
  return Array<T>(partial.reshaped(folded));
}

}  // namespace

template <Arithmetic T>
Array<T> fold(const Tensor& input, const Ints& axes, Fold how, FunctionRef<void(std::span<T>)> to_terms) {
  return fold_axes<T>(input, axes, how, &to_terms);
}

template <Arithmetic T>
Array<T> fold(const Tensor& input, const Ints& axes, Fold how) {
  return fold_axes<T>(input, axes, how, nullptr);
}

template Array<double> fold(const Tensor&, const Ints&, Fold);
template Array<int64_t> fold(const Tensor&, const Ints&, Fold);
template Array<uint64_t> fold(const Tensor&, const Ints&, Fold);
template Array<double> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<double>)>);
template Array<int64_t> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<int64_t>)>);
template Array<uint64_t> fold(const Tensor&, const Ints&, Fold, FunctionRef<void(std::span<uint64_t>)>);

}  // namespace assay
