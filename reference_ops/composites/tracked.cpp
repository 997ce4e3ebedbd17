#include "reference_ops/composites/tracked.h"

#include "reference_ops/primitives/copying/copy.h"

namespace assay {

Tracked reshaped(const Tracked& x, const Shape& shape) {
  return moved([&](const Tensor& t) { return t.reshaped(shape); }, x);
}

Tracked sliced(const Tracked& x, int64_t axis, int64_t start, int64_t count) {
  if (start == 0 && count == x.value.dim(axis)) return x;
  return moved([=](const Tensor& t) { return slice_axis(t, axis, start, count); }, x);
}

Tracked concatenated(const Tracked& a, const Tracked& b, int64_t axis) {
  return moved([=](const Tensor& first, const Tensor& second) { return concatenate({first, second}, axis); }, a, b);
}

Tracked looked_up(const Tracked& table, const Ints& rows, std::string_view name) {
  const int64_t count = table.value.dim(0);
  for (const int64_t row : rows) {
    require(row >= 0 && row < count, "index ", row, " from '", name, "' is out of range for a table of ", count,
            " rows");
  }
  return moved([&](const Tensor& t) { return take(t, 0, rows); }, table);
}

}  // namespace assay
