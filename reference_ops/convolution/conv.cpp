#include "reference_ops/convolution/conv.h"

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/matrices/convolve.h"

namespace assay {

namespace {

const Tensor* checked_bias(const Tensor* bias, int64_t maps) {
  require(bias == nullptr || bias->shape() == Shape{maps}, "the bias must have shape [", maps, "]");
  return bias;
}

}  // namespace

Shape kernel_of(const Node& node, const Tensor& w) {
  Shape kernel = spatial_shape(w);
  require(node.integers_or("kernel_shape", kernel) == kernel,
          "attribute 'kernel_shape' contradicts the weights' shape ", w.shape());
  return kernel;
}

const Tensor* bias_of(const Node& node, int i, int64_t maps) {
  return checked_bias(node.has_input(i) ? &node.input(i) : nullptr, maps);
}

void require_floating(const Tensor& x) {
  if (!is_floating(x.type())) unsupported("cannot convolve elements of type ", x.type());
}

ConvGeometry conv_geometry(const Node& node, const Tensor& x, const Tensor& w, const Tensor* bias) {
  const Window window = read_window(node, spatial_shape(x), kernel_of(node, w));
  const int64_t groups = node.integer_or("group", 1);
  require(groups > 0 && x.dim(1) == checked_multiply(w.dim(1), groups) && w.dim(0) % groups == 0, "weights of shape ",
          w.shape(), " in ", groups, " groups do not fit an input of shape ", x.shape());
  checked_bias(bias, w.dim(0));
  return {window, groups, joined({x.dim(0), w.dim(0)}, window.output_shape())};
}

namespace {

void conv(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  const Tensor* bias = node.has_input(2) ? &node.input(2) : nullptr;
  require_floating(x);
  const ConvGeometry geometry = conv_geometry(node, x, w, bias);
  node.output(convolve(node.allocate(x.type(), geometry.shape), x, w, bias, geometry.window, geometry.groups));
}

const Family kConv("convolution", [](Registry& registry) {
  registry.add("Conv", 1, conv);
  registry.declare({"Conv"}, {.weights = {1, 2}});
});

}  // namespace
}  // namespace assay
