#include "reference_ops/elementwise/operands.h"

namespace assay {

BinaryOperands binary_operands(const Node& node) {
  const Tensor& a = node.input(0);
  const Tensor& b = node.input(1);
  if (node.version() >= 7) return {a, b, broadcast_shapes(a.shape(), b.shape())};

  if (a.shape() == b.shape()) return {a, b, a.shape()};
  if (!node.flag("broadcast")) {
    node.deviation("the shapes differ, but 'broadcast' is not set");
    return {a, b, broadcast_shapes(a.shape(), b.shape())};
  }
  if (b.size() == 1) return {a, b.reshaped({}), a.shape()};
  const int64_t axis = node.has("axis") ? normalize_axis(node.integer("axis"), a.rank()) : a.rank() - b.rank();
  require(axis >= 0 && axis + b.rank() <= a.rank(), "shape ", b.shape(), " does not line up with ", a.shape());
  return {a, b.reshaped(joined(b.shape(), Shape(a.rank() - axis - b.rank(), 1))), a.shape()};
}

Tensor allocate_like_input(const Node& node) { return node.allocate(node.input(0).type(), node.input(0).shape()); }

Tensor allocate_real_result(const Node& node) {
  const ElementType type = node.input(0).type();
  if (!is_floating(type) && !is_integer(type)) refuse_arithmetic(type);
  if (is_integer(type)) node.unspecified("a real result for an integer is computed in float64 and truncated");
  return allocate_like_input(node);
}

}  // namespace assay
