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

std::string marked_as_outer(std::string_view name) { return name.empty() ? "" : text(name, " (of the caller)"); }

// Renames every value that the node's graphs define or read.
void mark_graphs_as_outer(onnx::NodeProto& holder) {
  const auto mark = [](auto& named) { named.set_name(marked_as_outer(named.name())); };
  for (onnx::AttributeProto& attribute : *holder.mutable_attribute()) {
    if (!attribute.has_g()) continue;
    onnx::GraphProto& graph = *attribute.mutable_g();
    std::ranges::for_each(*graph.mutable_input(), mark);
    std::ranges::for_each(*graph.mutable_output(), mark);
    std::ranges::for_each(*graph.mutable_initializer(), mark);
    for (auto& sparse : *graph.mutable_sparse_initializer()) mark(*sparse.mutable_values());
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (std::string& name : *node.mutable_input()) name = marked_as_outer(name);
      for (std::string& name : *node.mutable_output()) name = marked_as_outer(name);
      mark_graphs_as_outer(node);
    }
  }
}

// A body may be written for a later opset than the operator's own, when it needs operators that came later.
int body_opset(const std::vector<int>& versions, int opset) {
  int chosen = std::ranges::min(versions);
  for (const int version : versions) chosen = version <= opset ? std::max(chosen, version) : chosen;
  return chosen;
}

// A copy of the function in which each reference to an attribute has the value that `call` gives it, or else the
// default of the function or of `schema`. A reference that has no value is dropped.
std::shared_ptr<onnx::FunctionProto> bind_attributes(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                                                     const onnx::OpSchema* schema = nullptr) {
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

}  // namespace

std::string function_name(const std::string& domain, const std::string& name, const std::string& overload) {
  return qualified_name(domain, name) + (overload.empty() ? "" : ":" + overload);
}

std::vector<std::string_view> captured_arguments(const onnx::NodeProto& call) {
  std::vector<std::string_view> names = captured_names(call);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

std::shared_ptr<onnx::FunctionProto> bind_local_call(const onnx::FunctionProto& function, onnx::NodeProto call) {
  std::vector<std::string> captured;
  for (const std::string_view name : captured_arguments(call)) captured.push_back(marked_as_outer(name));
  mark_graphs_as_outer(call);
  auto bound = bind_attributes(function, call);
  bound->mutable_input()->Add(captured.begin(), captured.end());
  return bound;
}

void check_local_call(const onnx::FunctionProto& function, const onnx::NodeProto& call, Deviation deviation) {
  for (int i = function.input_size(); i < call.input_size(); ++i) {
    require(call.input(i).empty(), "it has ", call.input_size(), " inputs, but its function takes ",
            function.input_size());
  }
  for (int i = function.output_size(); i < call.output_size(); ++i) {
    require(call.output(i).empty(), "it has ", call.output_size(), " outputs, but its function gives ",
            function.output_size());
  }
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    const std::string& name = attribute.name();
    if (name.starts_with("__") || std::ranges::count(function.attribute(), name) > 0 ||
        std::ranges::count(function.attribute_proto(), name, &onnx::AttributeProto::name) > 0)
      continue;
    deviation(text("its function does not declare attribute '", name, "'"));
  }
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
  for (int i = 0; i < std::ssize(outputs); ++i) {
    require(outputs[i].present() || !node.wants_output(i), "its function gives no value to output '",
            function.outputs[i].name, "'");
    node.output(i, std::move(outputs[i]));
  }
}

}  // namespace assay
