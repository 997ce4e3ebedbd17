#pragma once

#include <functional>

#include "reference_ops/base/tensor.h"

// Turns the indices of the gathering and scattering operators into offsets, having checked them.
namespace assay {

// Runs of consecutive elements of a tensor.
struct Runs {
  std::function<void(int64_t first, std::span<int64_t> offsets)> locate;  // a RunLocator
  int64_t count;
  int64_t length;
  Shape shape;  // of the tensor that they form when laid end to end
  // Both the runs and the tensor divide into this many equal parts, and each part of the runs stays in its own.
  int64_t parts = 1;
};

Runs runs_at_offsets(const Array<int64_t>& offsets, int64_t length, Shape shape);

// Each index replaces its own coordinate along `axis`.
Runs runs_along_axis(const Shape& data, const Tensor& indices, int64_t axis);

// The last axis of `indices` holds tuples, each the coordinates that follow the `batch_rank` axes shared with the data.
Runs runs_at_tuples(const Shape& data, const Tensor& indices, int64_t batch_rank);

}  // namespace assay
