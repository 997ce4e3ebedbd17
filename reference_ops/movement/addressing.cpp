#include "reference_ops/movement/addressing.h"

#include <algorithm>
#include <utility>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/strided.h"

namespace assay {
namespace {

Array<const int64_t> read_indices(const Tensor& indices) {
  require(is_integer(indices.type()), "indices must be integers, not ", indices.type());
  return widen<int64_t>(indices);
}

// False if an index is out of range. Unsigned, since such an index may overflow.
bool offsets_along(const int64_t* indices, int64_t count, uint64_t size, uint64_t stride, uint64_t start, uint64_t step,
                   int64_t* __restrict offsets) {
  uint64_t furthest = 0;
  for (int64_t i = 0; i < count; ++i, start += step) {
    const uint64_t position = indices[i] + (indices[i] < 0 ? size : 0);
    furthest = std::max(furthest, position);
    offsets[i] = static_cast<int64_t>(start + position * stride);
  }
  return furthest < size;
}

}  // namespace

Runs runs_at_offsets(const Array<int64_t>& offsets, int64_t length, Shape shape) {
  const auto locate = [offsets](int64_t first, std::span<int64_t> out) {
    std::copy_n(&offsets[first], out.size(), out.begin());
  };
  return {locate, offsets.size(), length, std::move(shape)};
}

Runs runs_along_axis(const Shape& data, const Tensor& indices, int64_t axis) {
  axis = normalize_axis(axis, std::ssize(data));
  require(indices.rank() == std::ssize(data), "indices of shape ", indices.shape(), " must have the rank of ", data);
  for (int64_t other = 0; other < indices.rank(); ++other) {
    require(other == axis || indices.dim(other) <= data[other] || indices.size() == 0, "indices of shape ",
            indices.shape(), " are larger than the data's shape ", data, " along axis ", other);
  }
  Ints strides = row_major_strides(data);
  const int64_t stride = std::exchange(strides[axis], 0);
  const int64_t size = data[axis];
  const Array<const int64_t> index = read_indices(indices);
  const auto locate = [=, walk = StridedWalk(indices.shape(), {strides})](int64_t first, std::span<int64_t> offsets) {
    const bool inside = vectorized([&] {
      bool all = true;
      walk.runs<1>(first, first + std::ssize(offsets), [&](int64_t position, int64_t length, const int64_t* start) {
        all &= offsets_along(&index[position], length, size, stride, *start, walk.step(0), &offsets[position - first]);
      });
      return all;
    });
    if (inside) return;
    // From the start, so that every thread names the same index.
    for (const int64_t given : index) normalize_index(given, size);
  };
  int64_t shared = 0;
  while (shared < axis && indices.dim(shared) == data[shared]) ++shared;
  return {locate, index.size(), 1, indices.shape(), index.size() > 0 ? element_count(data, 0, shared) : 1};
}

Runs runs_at_tuples(const Shape& data, const Tensor& indices, int64_t batch_rank) {
  const int64_t rank = std::ssize(data);
  require(rank > 0 && indices.rank() > 0, "neither the data nor the indices may be a scalar");
  require(batch_rank >= 0 && batch_rank < std::min(rank, indices.rank()), batch_rank,
          " batch dimensions do not fit data of shape ", data, " and indices of shape ", indices.shape());
  require(std::equal(data.begin(), data.begin() + batch_rank, indices.shape().begin()), "shapes ", data, " and ",
          indices.shape(), " differ in their batch dimensions");
  const int64_t width = indices.dim(-1);
  require(width <= rank - batch_rank, "tuples of ", width, " indices are too long for shape ", data);

  const Shape tuples(indices.shape().begin(), indices.shape().end() - 1);
  const Shape slice(data.begin() + batch_rank + width, data.end());
  const int64_t per_batch = element_count(tuples, batch_rank, std::ssize(tuples));
  const int64_t batch_stride = element_count(data, batch_rank, rank);
  const Ints strides = row_major_strides(data);
  const Array<const int64_t> index = read_indices(indices);
  const Array<int64_t> offsets(Tensor(ElementType::kInt64, {element_count(tuples)}));
  const int64_t* next = index.data();
  int64_t batch_start = 0;
  for (int64_t* out = offsets.begin(); out != offsets.end(); batch_start += batch_stride) {
    for (int64_t tuple = 0; tuple < per_batch; ++tuple) {
      int64_t offset = batch_start;
      for (int64_t axis = batch_rank; axis < batch_rank + width; ++axis) {
        offset += normalize_index(*next++, data[axis]) * strides[axis];
      }
      *out++ = offset;
    }
  }
  return runs_at_offsets(offsets, element_count(slice), joined(tuples, slice));
}

}  // namespace assay
