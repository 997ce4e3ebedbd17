#include "interpreter/loading/functions.h"

#include <onnx/defs/schema.h>

#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/node_order.h"

namespace assay {
namespace {

using Arguments = std::map<std::string_view, const onnx::AttributeProto*>;

void substitute(NodeList& nodes, const Arguments& arguments) {
  for (onnx::NodeProto& node : nodes) {
    auto& attributes = *node.mutable_attribute();
    for (auto attribute = attributes.begin(); attribute != attributes.end();) {
      if (attribute->ref_attr_name().empty()) {
        if (attribute->has_g()) substitute(*attribute->mutable_g()->mutable_node(), arguments);
        ++attribute;
      } else if (const auto argument = arguments.find(attribute->ref_attr_name()); argument != arguments.end()) {
        const std::string name = attribute->name();
        *attribute = *argument->second;
        (attribute++)->set_name(name);
      } else {
        attribute = attributes.erase(attribute);
      }
    }
  }
}

// A body may be written for a later opset than the operator's own, when it needs operators that came later.
int body_opset(const std::vector<int>& versions, int opset) {
  int chosen = std::ranges::min(versions);
  for (const int version : versions) chosen = version <= opset ? std::max(chosen, version) : chosen;
  return chosen;
}

}  // namespace

std::shared_ptr<onnx::FunctionProto> bind_attributes(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                                     const onnx::OpSchema* schema) {
  Arguments arguments;
  for (const auto& attribute : call.attribute()) arguments.emplace(attribute.name(), &attribute);
  for (const auto& attribute : function.attribute_proto()) arguments.emplace(attribute.name(), &attribute);
  if (schema != nullptr) {
    for (const auto& [name, declared] : schema->attributes()) {
      if (declared.default_value.type() != onnx::AttributeProto::UNDEFINED)
        arguments.emplace(name, &declared.default_value);
    }
  }
  auto bound = std::make_shared<onnx::FunctionProto>(function);
  substitute(*bound->mutable_node(), arguments);
  return bound;
}

bool has_function_body(const onnx::OpSchema& schema) {
  return schema.HasFunction() || schema.HasContextDependentFunction();
}

std::shared_ptr<onnx::FunctionProto> function_body(const onnx::OpSchema& schema, int opset, const onnx::NodeProto& call,
                                                   const Node& node) {
  if (!schema.HasContextDependentFunction()) {
    const onnx::FunctionProto* body = schema.GetFunction(body_opset(schema.function_opset_versions(), opset));
    if (body == nullptr) unsupported("ONNX has no function body for it");
    return bind_attributes(*body, call, &schema);
  }
  std::vector<onnx::TypeProto> types(call.input_size());
  for (int i = 0; i < call.input_size(); ++i) {
    if (node.has_input(i)) type_to_proto(type_of(node.value(i)), types[i]);
  }
  onnx::FunctionProto body;
  const int version = body_opset(schema.context_dependent_function_opset_versions(), opset);
  if (!schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), body, version)) {
    unsupported("ONNX has no function body for these inputs and attributes");
  }
  return bind_attributes(body, call, &schema);
}

void call_function(const Subgraph& function, Node& node) {
  std::vector<Value> inputs(function.inputs.size());
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    require(i < std::ssize(inputs), "it has ", node.input_count(), " inputs, but its function takes ", inputs.size());
    inputs[i] = node.take(i);
  }
  std::vector<Value> outputs = node.run(function, std::move(inputs));
  for (int i = 0; i < std::ssize(outputs); ++i) node.output(i, std::move(outputs[i]));
}

}  // namespace assay
