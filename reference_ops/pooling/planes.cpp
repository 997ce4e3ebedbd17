#include "reference_ops/pooling/planes.h"

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/checks.h"

namespace assay {

Lanes planes_of(const Tensor& x) { return {x.shape(), 2, x.rank()}; }

Window read_pool_window(const Node& node, const Tensor& x) {
  return read_window(node, spatial_shape(x), node.integers("kernel_shape"));
}

Shape pooled_shape(const Tensor& x, const Window& window) {
  return joined({x.dim(0), x.dim(1)}, window.output_shape());
}

Shape globally_pooled_shape(const Tensor& x) {
  require(x.rank() >= 2, "shape ", x.shape(), " has no channel axis");
  return joined({x.dim(0), x.dim(1)}, Shape(x.rank() - 2, 1));
}

PlaneIndices::PlaneIndices(const Node& node, const Window& window)
    : shape_(window.input_shape()),
      size_(element_count(shape_)),
      column_major_(integer_between(node, "storage_order", 0, 1) == 1) {}

int64_t PlaneIndices::index(int64_t plane, int64_t offset) const {
  if (!column_major_) return plane * size_ + offset;
  int64_t transposed = 0;
  for (size_t axis = shape_.size(); axis-- > 0; offset /= shape_[axis]) {
    transposed = transposed * shape_[axis] + offset % shape_[axis];
  }
  return plane * size_ + transposed;
}

}  // namespace assay
