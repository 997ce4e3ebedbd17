#pragma once

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/tensor.h"

// Lane reduction. A lane is the line of elements along one axis (or a run of neighbouring axes) of a tensor.
namespace assay {

// A shape seen as [outer, length, inner]: lane `o * inner + i` holds the elements [o, :, i].
struct Lanes {
  // Along axes [first, last).
  Lanes(const Shape& shape, int64_t first, int64_t last);
  Lanes(const Shape& shape, int64_t axis) : Lanes(shape, axis, axis + 1) {}

  int64_t count() const { return outer * inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Calls `formula(lane, in, out)` on each lane of `input`, widened and made contiguous, on several threads at once.
// `out` is rounded into the same lane of `result`, whose lanes may have another length: 1 for a reduction.
template <Arithmetic Out, Arithmetic In>
Tensor map_lanes(Tensor result, const Tensor& input, const Lanes& lanes,
                 FunctionRef<void(int64_t lane, std::span<const In> in, std::span<Out> out)> formula);

// Pairwise, in an order that depends on the length alone.
double sum(std::span<const double> values);
double sum_of_squares(std::span<const double> values);

// NaN if any value is; the far infinity if there are none. +0 is greater than -0.
double maximum(std::span<const double> values);
double minimum(std::span<const double> values);

}  // namespace assay
