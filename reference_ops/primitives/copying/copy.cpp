#include "reference_ops/primitives/copying/copy.h"

#include <algorithm>
#include <utility>

#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/transposition.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

struct Bytes16 {
  uint64_t low, high;
};

// Calls `f(source, target)` with pointers to a type as wide as the elements.
template <class F>
void with_width(const Tensor& from, Tensor& to, const F& f) {
  require(from.storage() == to.storage() || to.storage() == ElementType::kFloat64, "cannot mix elements of types ",
          from.type(), " and ", to.type());
  const Tensor widened = from.storage() == to.storage() ? Tensor() : stored_as(from, to.storage());
  const std::byte* source = (from.storage() == to.storage() ? from : widened).bytes();
  const auto call = [&]<class E>() { f(reinterpret_cast<const E*>(source), reinterpret_cast<E*>(to.mutable_bytes())); };
  if (to.storage() == ElementType::kString) return call.template operator()<std::string>();
  switch (info(to.storage()).bytes) {
    case 1:
      return call.template operator()<uint8_t>();
    case 2:
      return call.template operator()<uint16_t>();
    case 4:
      return call.template operator()<uint32_t>();
    case 8:
      return call.template operator()<uint64_t>();
    default:
      return call.template operator()<Bytes16>();
  }
}

template <class E>
void copy_line(const E* from, int64_t from_step, E* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1 && count > 4) {
    std::copy_n(from, count, to);
  } else if (from_step == 0 && to_step == 1) {
    std::fill_n(to, count, *from);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

template <class E>
void pick(const E* from, const int64_t* offsets, int64_t count, E* __restrict to) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) to[i] = from[offsets[i]];
}

// The text of strings lies outside their tensor's buffer, so `count` copies of long ones take far more than it shows.
void check_room_for_text(const Tensor& from, int64_t count) {
  if (from.storage() != ElementType::kString || count < from.size() || from.size() == 0) return;
  int64_t bytes = 0;
  for (const std::string& element : from.strings()) bytes += std::ssize(element);
  check_memory(count, bytes / from.size());
}

void check_within(const Shape& shape, const Layout& layout, const Tensor& tensor) {
  require(layout.strides.size() == shape.size(), "internal fault: a layout has the wrong rank");
  int64_t low = layout.offset;
  int64_t high = layout.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t& end = layout.strides[axis] < 0 ? low : high;
    end = checked_add(end, checked_multiply(layout.strides[axis], shape[axis] - 1));
  }
  require(low >= 0 && high < tensor.size(), "a box of ", shape, " lies outside a tensor of shape ", tensor.shape());
}

void check_runs(std::span<const int64_t> offsets, int64_t length, const Tensor& indexed, const Tensor& whole) {
  require(checked_multiply(std::ssize(offsets), length) == whole.size(), "internal fault: runs do not fill a tensor");
  if (whole.size() == 0) return;
  const int64_t highest = std::ranges::max(offsets);
  require(highest < 0 || highest <= indexed.size() - length, "an offset lies outside a tensor of shape ",
          indexed.shape());
}

// A transposition reads along one axis and writes along another: square tiles keep both in the cache.
template <class E>
void copy_tiles(const StridedWalk& walk, size_t read_axis, const E* from, E* to) {
  constexpr int64_t kTile = 64;
  const int64_t rows = walk.shape()[read_axis];
  const int64_t columns = walk.shape().back();
  Shape outer = walk.shape();
  outer[read_axis] = ceil_divide(rows, kTile);
  outer.back() = ceil_divide(columns, kTile);
  const int64_t from_step = walk.step(0);
  const int64_t to_row = walk.strides(1)[read_axis];
  parallel_for(element_count(outer), std::min(rows, kTile) * kTile, [&](int64_t begin, int64_t end) {
    Ints tile = unravel(begin, outer);
    Ints corner;
    for (int64_t i = begin; i < end; ++i, advance(tile, outer)) {
      corner = tile;
      const int64_t height = std::min(kTile, rows - (corner[read_axis] *= kTile));
      const int64_t width = std::min(kTile, columns - (corner.back() *= kTile));
      const E* source = from + offset_of(corner, walk.strides(0));
      E* target = to + offset_of(corner, walk.strides(1));
      transpose_tile(source, from_step, width, height, target, to_row);
    }
  });
}

}  // namespace

void copy_box(const Shape& shape, const Tensor& from, const Layout& source, Tensor& to, const Layout& target) {
  const int64_t count = element_count(shape);
  if (count == 0) return;
  check_within(shape, source, from);
  check_within(shape, target, to);
  check_room_for_text(from, count);
  const StridedWalk walk(shape, {source.strides, target.strides});
  const size_t read_axis = std::ranges::find(walk.strides(0), 1) - walk.strides(0).begin();
  const bool transposes = read_axis + 1 < walk.shape().size() && walk.step(0) > 1 && walk.step(1) == 1 && count > 4096;
  with_width(from, to, [&](const auto* in, auto* out) {
    in += source.offset;
    out += target.offset;
    if (transposes) return copy_tiles(walk, read_axis, in, out);
    parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      walk.runs<2>(begin, end, [&](int64_t, int64_t length, const int64_t* offsets) {
        copy_line(in + offsets[0], walk.step(0), out + offsets[1], walk.step(1), length);
      });
    });
  });
}

Tensor extract(const Tensor& from, const Shape& shape, const Layout& source) {
  Tensor result = Tensor::like(from, shape);
  copy_box(shape, from, source, result, {0, row_major_strides(shape)});
  return result;
}

void copy_run(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count) {
  if (count == 0) return;
  require(count > 0 && source >= 0 && target >= 0 && source <= from.size() - count && target <= to.size() - count,
          "internal fault: a run lies outside its tensor");
  if (from.storage() != to.storage())
    return copy_run(stored_as(from.part(source, {count}), to.storage()), 0, to, target, count);
  with_width(from, to, [&](const auto* in, auto* out) { copy_line(in + source, 1, out + target, 1, count); });
}

void gather_runs(const Tensor& from, std::span<const int64_t> offsets, int64_t length, Tensor& to) {
  check_runs(offsets, length, from, to);
  if (to.size() == 0) return;
  check_room_for_text(from, to.size());
  with_width(from, to, [&](const auto* in, auto* out) {
    parallel_for(std::ssize(offsets), length, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (offsets[i] >= 0) copy_line(in + offsets[i], 1, out + i * length, 1, length);
      }
    });
  });
}

void gather_located(const Tensor& from, RunLocator locate, int64_t length, Tensor& to) {
  if (to.size() == 0) return;
  check_room_for_text(from, to.size());
  with_width(from, to, [&](const auto* in, auto* out) {
    parallel_for(to.size() / length, length, [&](int64_t begin, int64_t end) {
      for_each_located(locate, begin, end, [&](int64_t first, std::span<const int64_t> offsets) {
        if (length == 1) return pick(in, offsets.data(), std::ssize(offsets), out + first);
        for (const int64_t offset : offsets) copy_line(in + offset, 1, out + first++ * length, 1, length);
      });
    });
  });
}

void scatter_runs(const Tensor& from, std::span<const int64_t> offsets, int64_t length, Tensor& to) {
  check_runs(offsets, length, to, from);
  if (from.size() == 0) return;
  with_width(from, to, [&](const auto* in, auto* out) {
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      if (offsets[i] >= 0) copy_line(in + i * length, 1, out + offsets[i], 1, length);
    }
  });
}

Tensor clone(const Tensor& tensor, ElementType storage) {
  if (storage != tensor.storage()) return stored_as(tensor, storage);
  return extract(tensor, {tensor.size()}, {0, {1}}).reshaped(tensor.shape());
}

ElementType common_storage(const Tensor& a, const Tensor& b) {
  require(a.type() == b.type(), "cannot mix elements of types ", a.type(), " and ", b.type());
  return a.storage() == a.type() ? b.storage() : a.storage();
}

Tensor transpose(const Tensor& tensor, const Ints& permutation) {
  require(std::ssize(permutation) == tensor.rank(), "permutation ", permutation, " does not fit shape ",
          tensor.shape());
  const Ints strides = row_major_strides(tensor.shape());
  Shape shape;
  Layout source;
  int64_t previous = -1;
  bool keeps_order = true;
  for (const int64_t axis : normalize_axes(permutation, tensor.rank())) {
    shape.push_back(tensor.shape()[axis]);
    source.strides.push_back(strides[axis]);
    if (shape.back() != 1) keeps_order &= std::exchange(previous, axis) < axis;
  }
  return keeps_order ? tensor.reshaped(shape) : extract(tensor, shape, source);
}

Tensor broadcast_to(const Tensor& tensor, const Shape& shape) {
  const Layout source{0, broadcast_strides(tensor.shape(), shape)};
  return element_count(shape) == tensor.size() ? tensor.reshaped(shape) : extract(tensor, shape, source);
}

Tensor slice_axis(const Tensor& tensor, int64_t axis, int64_t start, int64_t count) {
  axis = normalize_axis(axis, tensor.rank());
  require(start >= 0 && count >= 0 && start <= tensor.dim(axis) - count, "cannot take ", count, " from position ",
          start, " of axis ", axis, " of shape ", tensor.shape());
  Shape shape = tensor.shape();
  shape[axis] = count;
  const Ints strides = row_major_strides(tensor.shape());
  return extract(tensor, shape, {start * strides[axis], strides});
}

Tensor take(const Tensor& tensor, int64_t axis, std::span<const int64_t> positions) {
  axis = normalize_axis(axis, tensor.rank());
  const int64_t size = tensor.dim(axis);
  for (const int64_t position : positions) {
    require(position >= 0 && position < size, "index ", position, " is out of range for a dimension of ", size);
  }
  Shape shape = tensor.shape();
  const int64_t count = shape[axis] = std::ssize(positions);
  Tensor result = Tensor::like(tensor, shape);
  if (result.size() == 0) return result;
  check_room_for_text(tensor, result.size());
  const int64_t inner = element_count(shape, axis + 1, tensor.rank());
  with_width(tensor, result, [&](const auto* in, auto* out) {
    parallel_for(result.size() / inner, inner, [&](int64_t begin, int64_t end) {
      for (int64_t run = begin, outer = begin / count, i = begin % count; run < end; ++outer, i = 0) {
        const auto* slab = in + outer * size * inner;
        const int64_t stop = std::min(count, i + end - run);
        if (inner == 1) {
          pick(slab, &positions[i], stop - i, out + run);
          run += stop - i;
        } else {
          for (; i < stop; ++i) copy_line(slab + positions[i] * inner, 1, out + run++ * inner, 1, inner);
        }
      }
    });
  });
  return result;
}

Tensor concatenate(const std::vector<Tensor>& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const Tensor& first = parts.front();
  axis = normalize_axis(axis, first.rank());
  Shape shape = first.shape();
  ElementType storage = first.storage();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == first.rank()) shape[axis] = part.dim(axis);
    require(part.shape() == shape, "shapes ", first.shape(), " and ", part.shape(), " differ outside axis ", axis);
    if (common_storage(first, part) != first.type()) storage = common_storage(first, part);
    total = checked_add(total, shape[axis]);
  }
  shape[axis] = total;
  Tensor result(first.type(), storage, shape);
  Layout target{0, row_major_strides(shape)};
  for (const Tensor& part : parts) {
    copy_box(part.shape(), part, {0, row_major_strides(part.shape())}, result, target);
    target.offset += part.dim(axis) * target.strides[axis];
  }
  return result;
}

Tensor stack(std::vector<Tensor> parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to stack");
  const Shape each = parts.front().shape();
  axis = normalize_axis(axis, std::ssize(each) + 1);
  Shape shape = each;
  shape.insert(shape.begin() + axis, 1);
  for (Tensor& part : parts) {
    require(part.shape() == each, "cannot stack shapes ", each, " and ", part.shape());
    part = part.reshaped(shape);
  }
  return concatenate(parts, axis);
}

}  // namespace assay
