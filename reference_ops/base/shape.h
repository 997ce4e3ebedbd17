#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference_ops/base/error.h"

namespace assay {

using Ints = std::vector<int64_t>;
using Shape = Ints;

// Arithmetic on sizes that a model supplies: an overflow is an error.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

// Division by a positive number.
inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
inline int64_t ceil_divide(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

// Refuses negative dimensions, and shapes whose other dimensions overflow even where one is zero.
int64_t element_count(std::span<const int64_t> shape);
// The product of dimensions [first, last).
int64_t element_count(const Shape& shape, int64_t first, int64_t last);

Ints row_major_strides(const Shape& shape);

// Maps an axis in [-rank, rank) to [0, rank).
int64_t normalize_axis(int64_t axis, int64_t rank);
// The same for each axis, keeping their order and refusing repeats.
Ints normalize_axes(const Ints& axes, int64_t rank);

// Maps an index in [-size, size) to [0, size).
inline int64_t normalize_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "index ", index, " is out of range for a dimension of ", size);
  return index < 0 ? index + size : index;
}

// Numpy's broadcasting.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// Strides that read `shape` as if it were `target`; an error if it does not broadcast to it.
Ints broadcast_strides(const Shape& shape, const Shape& target);

// 0, 1, ..., count - 1.
Ints count_up(int64_t count);
Shape joined(Shape front, const Shape& back);

// Steps to the next coordinate in row-major order; false once it has wrapped round to zeros.
inline bool advance(Ints& index, const Shape& shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// Calls `visit(index, flat)` for each coordinate in row-major order.
template <class F>
void for_each_index(const Shape& shape, const F& visit) {
  const int64_t count = element_count(shape);
  Ints index(shape.size());
  for (int64_t flat = 0; flat < count; ++flat, advance(index, shape)) visit(static_cast<const Ints&>(index), flat);
}

Ints unravel(int64_t flat, const Shape& shape);

inline int64_t offset_of(const Ints& index, const Ints& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

}  // namespace assay
