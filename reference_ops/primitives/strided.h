#pragma once

#include <vector>

#include "reference_ops/base/tensor.h"

namespace assay {

// Where the elements of a box lie in a tensor: coordinate i is at `offset + i . strides`. Strides may be zero or
// negative.
struct Layout {
  int64_t offset = 0;
  Ints strides;
};

// Walks one box in several layouts at once, a run along the last axis at a time. Axes that are contiguous in every
// layout are merged first, so that runs are as long as they can be.
class StridedWalk {
 public:
  StridedWalk(const Shape& shape, std::vector<Ints> strides);

  // After merging; never empty.
  const Shape& shape() const { return shape_; }
  const Ints& strides(int layout) const { return strides_[layout]; }
  int64_t step(int layout) const { return strides_[layout].back(); }

  // Calls `visit(position, length, offsets)` on the runs that cover row-major positions [begin, end).
  template <size_t kLayouts, class F>
  void runs(int64_t begin, int64_t end, const F& visit) const {
    const size_t last = shape_.size() - 1;
    int64_t index[kMaxAxes];
    int64_t offsets[kLayouts] = {};
    const auto move = [&](size_t axis, int64_t steps) {
      index[axis] += steps;
      for (size_t i = 0; i < kLayouts; ++i) offsets[i] += steps * strides_[i][axis];
    };
    if (begin >= end) return;
    for (int64_t axis = last, rest = begin; axis >= 0; rest /= shape_[axis--]) {
      index[axis] = 0;
      move(axis, rest % shape_[axis]);
    }
    for (int64_t position = begin; position < end;) {
      const int64_t length = std::min(shape_[last] - index[last], end - position);
      visit(position, length, static_cast<const int64_t*>(offsets));
      position += length;
      move(last, -index[last]);
      for (size_t axis = last; axis-- > 0;) {
        move(axis, 1);
        if (index[axis] < shape_[axis]) break;
        move(axis, -shape_[axis]);
      }
    }
  }

 private:
  // Axes of size 1 are dropped, so any more would overflow the element count.
  static constexpr size_t kMaxAxes = 64;

  Shape shape_;
  std::vector<Ints> strides_;
};

}  // namespace assay
