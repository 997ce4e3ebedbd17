#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copy.h"

namespace assay {
namespace {

void gather(Node& node) {
  const Tensor& data = node.input(0);
  const Tensor& indices = node.input(1);
  const int64_t axis = normalize_axis(node.integer("axis"), data.rank());
  Ints positions = to_integers(indices);
  for (int64_t& position : positions) position = normalize_index(position, data.shape()[axis]);

  Shape shape = data.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  node.output(take(data, axis, positions).reshaped(shape));
}

const Family kGather("gather", [](Registry& registry) { registry.add("Gather", 1, gather); });

}  // namespace
}  // namespace assay
