#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/windows/window.h"

// What the pooling operators share. A plane is the spatial part of one channel of one image.
namespace assay {

// The planes of a tensor [N, C, ...], as lanes.
Lanes planes_of(const Tensor& x);

// Reads `kernel_shape` and the other attributes of a sliding window.
Window read_pool_window(const Node& node, const Tensor& x);
Shape pooled_shape(const Tensor& x, const Window& window);

// [N, C, 1, 1, ...].
Shape globally_pooled_shape(const Tensor& x);

// How MaxPool's second output numbers the elements of its input.
class PlaneIndices {
 public:
  PlaneIndices(const Node& node, const Window& window);

  // Of the element at a row-major offset in a plane.
  int64_t index(int64_t plane, int64_t offset) const;

 private:
  Shape shape_;
  int64_t size_;
  bool column_major_;
};

}  // namespace assay
