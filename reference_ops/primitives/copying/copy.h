#pragma once

#include <algorithm>
#include <array>

#include "reference_ops/base/function_ref.h"
#include "reference_ops/primitives/strided.h"

// Moves elements of any type by their width, without interpreting them. Where a source is stored narrower than its
// destination, which happens under double precision, it is widened here.
namespace assay {

// Copies a box of `shape`. Both layouts are checked against their tensors.
void copy_box(const Shape& shape, const Tensor& from, const Layout& source, Tensor& to, const Layout& target);
// The same into a new tensor.
Tensor extract(const Tensor& from, const Shape& shape, const Layout& source);

// Copies `count` consecutive elements.
void copy_run(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count);

// Fills `to` with runs of `length` elements, one from each offset of `from`. A negative offset leaves its run as it is.
void gather_runs(const Tensor& from, std::span<const int64_t> offsets, int64_t length, Tensor& to);
// Writes the runs that make up `from` to the offsets of `to`, in order.
void scatter_runs(const Tensor& from, std::span<const int64_t> offsets, int64_t length, Tensor& to);

// Gives the offsets of the runs from number `first` on, having checked them. It runs on several threads at once.
using RunLocator = FunctionRef<void(int64_t first, std::span<int64_t> offsets)>;

// Calls `visit(first, offsets)` on blocks of runs [begin, end), so that their offsets never leave the cache.
template <class F>
void for_each_located(RunLocator locate, int64_t begin, int64_t end, const F& visit) {
  alignas(64) std::array<int64_t, 512> block;
  for (int64_t first = begin; first < end; first += std::ssize(block)) {
    const std::span offsets(block.data(), std::min(std::ssize(block), end - first));
    locate(first, offsets);
    visit(first, std::span<const int64_t>(offsets));
  }
}

// As `gather_runs`, with no negative offsets.
void gather_located(const Tensor& from, RunLocator locate, int64_t length, Tensor& to);

// A tensor with a buffer of its own, in `storage`, that may be written.
Tensor clone(const Tensor& tensor, ElementType storage);
// The storage that holds the elements of both without loss.
ElementType common_storage(const Tensor& a, const Tensor& b);

Tensor transpose(const Tensor& tensor, const Ints& permutation);
Tensor broadcast_to(const Tensor& tensor, const Shape& shape);
// Positions [start, start + count) of one axis.
Tensor slice_axis(const Tensor& tensor, int64_t axis, int64_t start, int64_t count);
// The given positions of one axis, each in [0, size).
Tensor take(const Tensor& tensor, int64_t axis, std::span<const int64_t> positions);
// Joins tensors along an axis that they have, or a new one. Axes may count from the end.
Tensor concatenate(const std::vector<Tensor>& parts, int64_t axis);
Tensor stack(std::vector<Tensor> parts, int64_t axis);

}  // namespace assay
