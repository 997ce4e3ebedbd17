#include "interpreter/outline.h"

#include <set>

#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

struct Census {
  std::set<std::string> ops;
  std::set<ElementType> types;

  void add_type(int64_t number) {
    if (number > 0 && number < kElementTypeCount) types.insert(static_cast<ElementType>(number));
  }

  void add_values(const std::vector<ValueInfo>& values) {
    for (const ValueInfo& value : values) {
      for (const ValueType* type = &value.type; type != nullptr; type = type->inner.get())
        add_type(static_cast<int>(type->element_type));
    }
  }

  void add_graph(const onnx::GraphProto& graph) {
    for (const auto& initializer : graph.initializer()) add_type(initializer.data_type());
    add_nodes(graph.node());
  }

  void add_nodes(const NodeList& nodes) {
    for (const onnx::NodeProto& node : nodes) {
      ops.insert(qualified_name(node.domain(), node.op_type()));
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) add_graph(attribute.g());
        if (attribute.name() == "to" && traits_of(node.domain(), node.op_type()).converts) add_type(attribute.i());
      }
    }
  }
};

}  // namespace

std::vector<ValueInfo> ModelOutline::inputs_by_position(size_t count) const {
  require(count <= inputs.size(), count, " inputs are given, but the model has ", inputs.size());
  const std::vector<ValueInfo>& named = count <= required_inputs.size() ? required_inputs : inputs;
  return {named.begin(), named.begin() + count};
}

ModelOutline outline_of(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  std::set<std::string_view> initialized;
  for (const auto& dense : graph.initializer()) initialized.insert(dense.name());
  for (const auto& sparse : graph.sparse_initializer()) initialized.insert(sparse.values().name());

  ModelOutline outline;
  for (const auto& input : graph.input()) {
    outline.inputs.push_back({input.name(), type_from_proto(input.type())});
    if (!initialized.contains(input.name())) outline.required_inputs.push_back(outline.inputs.back());
  }
  for (const auto& output : graph.output()) outline.outputs.push_back({output.name(), type_from_proto(output.type())});

  Census census;
  census.add_values(outline.inputs);
  census.add_values(outline.outputs);
  census.add_graph(graph);
  for (const auto& function : model.functions()) census.add_nodes(function.node());
  outline.ops.assign(census.ops.begin(), census.ops.end());
  outline.types.assign(census.types.begin(), census.types.end());
  outline.opset = opsets_of(model)[""];
  return outline;
}

}  // namespace assay
