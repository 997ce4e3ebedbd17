#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes.h"

namespace assay {
namespace {

// Before opset 13 the input is a matrix, whose rows hold all dimensions from `axis` on.
Lanes softmax_lanes(const Node& node) {
  const Tensor& x = node.input(0);
  if (x.rank() == 0) {
    node.deviation("the input is a scalar, taken as one row of one element");
    return {x.shape(), 0, 0};
  }
  const int64_t given = node.integer("axis");
  const bool flattens = node.version() < 13;
  const int64_t axis = flattens && given == x.rank() ? given : normalize_axis(given, x.rank());
  return {x.shape(), axis, flattens ? x.rank() : axis + 1};
}

void softmax_lane(std::span<const double> x, std::span<double> y) {
  vectorized([x, y, top = maximum(x)] {
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] - top;
  });
  math::exp(y.data(), y.data(), std::ssize(y));
  vectorized([y, total = sum(y)] {
    for (double& value : y) value /= total;
  });
}

template <void (*kLane)(std::span<const double>, std::span<double>)>
void along_axis(Node& node) {
  const Tensor& x = node.input(0);
  node.output(
      map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, softmax_lanes(node),
                                [](int64_t, std::span<const double> in, std::span<double> out) { kLane(in, out); }));
}

const Family kSoftmax("softmax", [](Registry& registry) { registry.add("Softmax", 1, along_axis<softmax_lane>); });

}  // namespace
}  // namespace assay
