#include "reference_ops/pooling/planes.h"

#include "reference_ops/convolution/window_attributes.h"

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

}  // namespace assay
