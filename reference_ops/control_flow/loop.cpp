#include "reference_ops/control_flow/condition.h"
#include "reference_ops/control_flow/scan_output.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Some exporters declare the iteration number or the condition as a list of one, and write the body for that shape.
bool takes_list(const Node& node, const Subgraph& body, size_t input) {
  if (input >= body.inputs.size()) return false;
  const auto& [name, type] = body.inputs[input];
  if (!type.shape || type.shape->size() != 1) return false;
  node.deviation(text("the body declares '", name, "' as a vector where a scalar is expected"));
  return true;
}

void loop(Node& node) {
  const Subgraph& body = node.graph("body");
  const int carried_count = std::max(node.input_count() - 2, 0);
  require(std::ssize(body.outputs) > carried_count, "the body has ", body.outputs.size(),
          " outputs, but must give a condition and ", carried_count, " loop-carried values");
  const bool counted = node.has_input(0);
  const bool conditional = node.has_input(1);
  const int64_t trips = counted ? node.input_integer(0) : 0;
  const bool number_is_list = takes_list(node, body, 0);
  const bool condition_is_list = takes_list(node, body, 1);

  // The body's inputs: the iteration number, the condition, the carried values.
  std::vector<Value> state(2);
  state[1] = conditional ? node.take(1) : make_scalar(ElementType::kBool, uint64_t{1});
  for (int i = 0; i < carried_count; ++i) state.push_back(node.take(2 + i));
  std::vector<ScanOutput> scans(body.outputs.begin() + 1 + carried_count, body.outputs.end());

  for (int64_t iteration = 0; !counted || iteration < trips; ++iteration) {
    if (!is_true(state[1])) {
      if (conditional) break;
      // ONNX ignores the body's condition where the node has none. With no count either, the loop could never end.
      if (!counted) {
        node.reading(
            1, "with neither a trip count nor a condition input, the loop ends when the body's condition is false");
        break;
      }
      if (node.reading(2, "the body's condition is false, but is ignored because the node has no condition input") == 1)
        break;
    }
    state[0] = make_scalar(ElementType::kInt64, iteration);
    if (number_is_list) state[0] = state[0].tensor().reshaped({1});
    if (condition_is_list) state[1] = state[1].tensor().reshaped({1});
    state = node.run(body, std::move(state));
    for (size_t i = 0; i < scans.size(); ++i) scans[i].append(state[1 + carried_count + i].tensor());
    state.resize(1 + carried_count);
    state.emplace(state.begin());
  }
  for (int i = 0; i < carried_count; ++i) node.output(i, std::move(state[2 + i]));
  for (int i = 0; i < std::ssize(scans); ++i) node.output(carried_count + i, scans[i].finish(node));
}

std::vector<Value> first_loop_inputs(const Node& node) {
  std::vector<Value> inputs = {make_scalar(ElementType::kInt64, int64_t{0}),
                               make_scalar(ElementType::kBool, int64_t{1})};
  for (int i = 2; i < node.input_count(); ++i) inputs.push_back(node.value(i));
  return inputs;
}

const Family kLoop("control flow", [](Registry& registry) {
  registry.add("Loop", 1, loop);
  registry.declare({"Loop"}, {.shapes = {0}, .first_body_inputs = first_loop_inputs});
});

}  // namespace
}  // namespace assay
