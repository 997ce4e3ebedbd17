#include "conformance/goldens/json_cases/from_model.h"

#include <onnx/defs/schema.h>

#include <nlohmann/json.hpp>

#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Proto = onnx::AttributeProto;

OrderedJson spell_reals(const std::vector<double>& values) {
  return spell_data(make_tensor(ElementType::kFloat64, {std::ssize(values)}, values))["values"];
}

OrderedJson spell_attribute(const Proto& attribute, Proto::AttributeType type, const Subject& subject) {
  switch (attribute.type() == Proto::UNDEFINED ? type : attribute.type()) {
    case Proto::INT:
      return attribute.i();
    case Proto::INTS:
      return Ints(attribute.ints().begin(), attribute.ints().end());
    case Proto::FLOAT:
      return spell_reals({attribute.f()})[0];
    case Proto::FLOATS:
      return spell_reals({attribute.floats().begin(), attribute.floats().end()});
    case Proto::STRING:
      return attribute.s();
    case Proto::STRINGS:
      return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
    case Proto::TENSOR:
      return spell_tensor(tensor_from_proto(attribute.t(), {.folder = subject.folder()}));
    default:
      unsupported("the JSON case format cannot hold attribute '", attribute.name(), "'");
  }
}

Tensor operand(const Subject& subject, const std::string& name) {
  if (const auto fed = subject.feeds.find(name); fed != subject.feeds.end()) {
    if (fed->second.kind() == ValueKind::kTensor) return fed->second.tensor();
  } else {
    for (const onnx::TensorProto& initializer : subject.model->graph().initializer()) {
      if (initializer.name() == name) return tensor_from_proto(initializer, {.folder = subject.folder()});
    }
  }
  unsupported("the JSON case format holds only dense tensors, and input '", name, "' is not one");
}

OrderedJson spell_case(const Subject& subject, const onnx::OpSchema& schema, const std::string& name) {
  const onnx::NodeProto& node = subject.model->graph().node(0);
  OrderedJson json = {{"name", name}};
  for (const Proto& attribute : node.attribute()) {
    const auto known = schema.attributes().find(attribute.name());
    json["attrs"][attribute.name()] =
        spell_attribute(attribute, known == schema.attributes().end() ? Proto::UNDEFINED : known->second.type, subject);
  }
  json["inputs"] = OrderedJson::object();
  for (int i = 0; i < node.input_size(); ++i) {
    if (!node.input(i).empty()) json["inputs"][input_name(schema, i)] = spell_tensor(operand(subject, node.input(i)));
  }
  for (int i = 0; i < node.output_size(); ++i) {
    if (!node.output(i).empty()) json["outputs"][output_name(schema, i)] = OrderedJson::object();
  }
  return json;
}

}  // namespace

JsonCaseFile json_cases_from_model(const std::vector<Subject>& data_sets) {
  const Subject& first = data_sets.front();
  return at_place(first.model_path.native(), [&] {
    const onnx::GraphProto& graph = first.model->graph();
    if (graph.node_size() != 1)
      unsupported("the JSON case format holds one node, and this model has ", graph.node_size());
    const std::string domain = canonical_domain(graph.node(0).domain());
    const int opset = opsets_of(*first.model)[domain];
    const onnx::OpSchema* schema = find_schema(domain, graph.node(0).op_type(), opset);
    if (schema == nullptr)
      unsupported("the JSON case format cannot hold ", graph.node(0).op_type(), ", which opset ", opset, " lacks");
    const auto content = std::make_shared<OrderedJson>();
    for (size_t i = 0; i < data_sets.size(); ++i)
      (*content)["cases"].push_back(spell_case(data_sets[i], *schema, i == 0 ? first.name : text(first.name, "_", i)));
    return JsonCaseFile{first.model_path, content, std::make_shared<const OrderedJson>(OrderedJson::object()), schema,
                        opset};
  });
}

}  // namespace assay
