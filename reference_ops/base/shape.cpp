#include "reference_ops/base/shape.h"

#include <algorithm>
#include <numeric>

namespace assay {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size ", a, " + ", b, " overflows");
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size ", a, " x ", b, " overflows");
  return product;
}

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dim : shape) {
    if (dim < 0) invalid("shape ", Shape(shape.begin(), shape.end()), " has a negative dimension");
    empty |= dim == 0;
    if (dim > 0 && __builtin_mul_overflow(count, dim, &count)) {
      invalid("the size of shape ", Shape(shape.begin(), shape.end()), " overflows");
    }
  }
  return empty ? 0 : count;
}

int64_t element_count(const Shape& shape, int64_t first, int64_t last) {
  require(0 <= first && first <= last && last <= std::ssize(shape), "shape ", shape, " has too few dimensions");
  return element_count(std::span(shape).subspan(first, last - first));
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = checked_multiply(strides[axis], shape[axis]);
  return strides;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(const Ints& axes, int64_t rank) {
  Ints normal;
  std::vector<bool> named(rank);
  for (const int64_t axis : axes) {
    const int64_t position = normalize_axis(axis, rank);
    require(!named[position], "axes ", axes, " name axis ", position, " twice");
    named[position] = true;
    normal.push_back(position);
  }
  return normal;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& dim = result[lead + axis];
    require(dim == shorter[axis] || dim == 1 || shorter[axis] == 1, "shapes ", a, " and ", b, " do not broadcast");
    if (dim == 1) dim = shorter[axis];
  }
  return result;
}

Ints broadcast_strides(const Shape& shape, const Shape& target) {
  require(shape.size() <= target.size(), "shape ", shape, " does not broadcast to ", target);
  Ints strides(target.size());
  const size_t lead = target.size() - shape.size();
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    require(shape[axis] == 1 || shape[axis] == target[lead + axis], "shape ", shape, " does not broadcast to ", target);
    strides[lead + axis] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
  }
  return strides;
}

Ints count_up(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Shape joined(Shape front, const Shape& back) {
  for (const int64_t dim : back) front.push_back(dim);
  return front;
}

Ints unravel(int64_t flat, const Shape& shape) {
  Ints index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0 && flat > 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

}  // namespace assay
