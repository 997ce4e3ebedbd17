#include "reference_ops/convolution/conv.h"

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convolve.h"

namespace assay {

ConvGeometry conv_geometry(const Node& node, const Tensor& x, const Tensor& w, const Tensor* bias) {
  const Shape kernel = spatial_shape(w);
  const Window window = read_window(node, spatial_shape(x), kernel);
  require(node.integers_or("kernel_shape", kernel) == kernel,
          "attribute 'kernel_shape' contradicts the weights' shape ", w.shape());
  const int64_t groups = node.integer_or("group", 1);
  require(groups > 0 && x.dim(1) == checked_multiply(w.dim(1), groups) && w.dim(0) % groups == 0, "weights of shape ",
          w.shape(), " in ", groups, " groups do not fit an input of shape ", x.shape());
  require(bias == nullptr || bias->shape() == Shape{w.dim(0)}, "the bias must have shape [", w.dim(0), "]");
  return {window, groups, joined({x.dim(0), w.dim(0)}, window.output_shape())};
}

namespace {

void conv(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  const Tensor* bias = node.has_input(2) ? &node.input(2) : nullptr;
  if (!is_floating(x.type())) unsupported("cannot convolve elements of type ", x.type());
  const ConvGeometry geometry = conv_geometry(node, x, w, bias);
  node.output(convolve(node.allocate(x.type(), geometry.shape), x, w, bias, geometry.window, geometry.groups));
}

const Family kConv("convolution", [](Registry& registry) { registry.add("Conv", 1, conv); });

}  // namespace
}  // namespace assay
