#include <algorithm>

#include "reference_ops/core/traits.h"
#include "reference_ops/movement/overwriting.h"
#include "reference_ops/movement/scatter_mean.h"
#include "reference_ops/movement/scatter_reduction.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// Input 0 with the runs replaced. If nothing else reads it, it is changed in place, so that a Loop which updates a
// cache pays only for the updates.
Tensor overwrite(Node& node, const Runs& runs, const Tensor& updates) {
  Tensor result = node.take(0).tensor();
  const ElementType storage = common_storage(result, updates);
  if (!result.is_sole_owner() || result.storage() != storage) result = clone(result, storage);
  const Array<int64_t> offsets(Tensor(ElementType::kInt64, {runs.count}));
  if (runs.count > 0) runs.locate(0, offsets.span());
  overwrite_runs(node, updates, offsets.span(), runs.length, result);
  return result;
}

void scatter(Node& node) {
  const Runs runs = scatter_targets(node);
  const Tensor updates = node.input(2);
  require(updates.shape() == runs.shape, "the updates must have shape ", runs.shape, ", not ", updates.shape());
  const ScatterReduction reduction = reduction_of(node);
  if (reduction == ScatterReduction::kMean) {
    if (node.version() < 29) node.deviation("reduction 'mean' needs opset 29 or later");
    return node.output(scatter_mean(node.input(0), runs, updates));
  }
  if (reduction >= ScatterReduction::kMax && node.version() < 18) {
    node.deviation("reductions 'max' and 'min' need opset 18 or later");
  }
  if (reduction != ScatterReduction::kNone) {
    return node.output(scatter_reduced(node, reduction, node.input(0), runs, updates));
  }
  node.output(overwrite(node, runs, updates));
}

// Where the update of each batch entry begins, in a cache of `capacity` steps.
Ints first_steps(const Node& node, int64_t batch, int64_t steps, int64_t capacity) {
  const bool circular = node.choice_index("mode", {"linear", "circular"}) == 1;
  if (!node.has_input(2)) return {};
  Ints firsts = node.input_integers(2);
  require(std::ssize(firsts) == batch, firsts.size(), " write indices do not fit a batch of ", batch);
  for (int64_t& first : firsts) {
    require(circular || (first >= 0 && first <= capacity - steps), "writing ", steps, " steps at index ", first,
            " does not fit a cache of ", capacity);
    if (circular && capacity > 0) first = first % capacity + (first % capacity < 0 ? capacity : 0);
  }
  return firsts;
}

void tensor_scatter(Node& node) {
  const Tensor update = node.input(1);
  const Shape cache = node.input(0).shape();
  const int64_t axis = normalize_axis(node.integer("axis"), std::ssize(cache));
  require(axis > 0, "the sequence axis cannot be the batch axis");
  const int64_t capacity = cache[axis];
  Shape expected = cache;
  const int64_t steps = expected[axis] = update.rank() > axis ? std::min(update.dim(axis), capacity) : 0;
  require(update.shape() == expected, "an update of shape ", update.shape(), " does not fit a cache of ", cache);
  const Ints firsts = first_steps(node, cache[0], steps, capacity);
  if (update.size() == 0) return node.output(node.take(0));

  const int64_t length = element_count(cache, axis + 1, update.rank());
  const int64_t lanes_per_entry = element_count(cache, 1, axis);
  const Array<int64_t> offsets(Shape{update.size() / length});
  for (int64_t lane = 0; lane < cache[0] * lanes_per_entry; ++lane) {
    const int64_t first = firsts.empty() ? 0 : firsts[lane / lanes_per_entry];
    for (int64_t step = 0; step < steps; ++step) {
      offsets[lane * steps + step] = (lane * capacity + (first + step) % capacity) * length;
    }
  }
  node.output(overwrite(node, runs_at_offsets(offsets, length, expected), update));
}

bool reduces(const Node& node) { return reduction_of(node) != ScatterReduction::kNone; }

const Family kScatter("scatter", [](Registry& registry) {
  registry.add("Scatter", 9, scatter);
  registry.add("ScatterElements", 11, scatter);
  registry.add("ScatterND", 11, scatter);
  registry.add("TensorScatter", 24, tensor_scatter);
  registry.declare({"Scatter", "ScatterElements"},
                   {.copies = {0, 2}, .computes = reduces, .indices = {{.input = 1, .axis_attribute = "axis"}}});
  registry.declare({"ScatterND"}, {.copies = {0, 2}, .computes = reduces, .indices = {{.input = 1, .tuples = true}}});
  registry.declare({"TensorScatter"}, {.copies = {0, 1}, .indices = {{.input = 2, .into = kNoInput}}});
});

}  // namespace
}  // namespace assay
