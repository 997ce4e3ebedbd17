#include "reference_ops/core/traits.h"
#include "reference_ops/movement/addressing.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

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

Tensor gathered(const Tensor& data, const Runs& runs) {
  Tensor result = Tensor::like(data, runs.shape);
  gather_located(data, runs.locate, runs.length, result);
  return result;
}

void gather_elements(Node& node) {
  const Tensor& data = node.input(0);
  node.output(gathered(data, runs_along_axis(data.shape(), node.input(1), node.integer("axis"))));
}

void gather_nd(Node& node) {
  const Tensor& data = node.input(0);
  if (node.input(1).dim(-1) == 0) node.deviation("the index tuples are empty, so each selects everything");
  node.output(gathered(data, runs_at_tuples(data.shape(), node.input(1), node.integer_or("batch_dims", 0))));
}

const Family kGather("gather", [](Registry& registry) {
  registry.add("Gather", 1, gather);
  registry.add("GatherElements", 11, gather_elements);
  registry.add("GatherND", 11, gather_nd);
  registry.declare({"Gather"}, {.copies = {0}, .weights = {0}, .indices = {{.input = 1, .axis_attribute = "axis"}}});
  registry.declare({"GatherElements"}, {.copies = {0}, .indices = {{.input = 1, .axis_attribute = "axis"}}});
  registry.declare({"GatherND"}, {.copies = {0}, .indices = {{.input = 1, .tuples = true}}});
});

}  // namespace
}  // namespace assay
