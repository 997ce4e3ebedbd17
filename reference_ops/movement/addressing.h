#pragma once

#include "reference_ops/core/tensor.h"

// Turns the indices of the gathering and scattering operators into offsets, having checked them.
namespace assay {

// Runs of consecutive elements of a tensor.
struct Runs {
  Array<int64_t> offsets;
  int64_t length;
  Shape shape;  // of the tensor that they form when laid end to end
};

// Each index replaces its own coordinate along `axis`.
Runs runs_along_axis(const Shape& data, const Tensor& indices, int64_t axis);

// The last axis of `indices` holds tuples, each the coordinates that follow the `batch_rank` axes shared with the data.
Runs runs_at_tuples(const Shape& data, const Tensor& indices, int64_t batch_rank);

}  // namespace assay
