#include "conformance/generation/draft_model.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/schema.h>

#include "conformance/subjects/model_building.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

using Proto = onnx::AttributeProto;

void write_attribute(const Attribute& value, Proto::AttributeType type, Proto& proto) {
  proto.set_type(type);
  std::visit(
      [&]<class T>(const T& given) {
        if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, double>) {
          type == Proto::FLOAT ? proto.set_f(static_cast<float>(given)) : proto.set_i(static_cast<int64_t>(given));
        } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, std::vector<double>>) {
          for (const auto number : given)
            type == Proto::FLOATS ? proto.add_floats(static_cast<float>(number))
                                  : proto.add_ints(static_cast<int64_t>(number));
        } else if constexpr (std::is_same_v<T, std::string>) {
          proto.set_s(given);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          proto.mutable_strings()->Assign(given.begin(), given.end());
        } else if constexpr (std::is_same_v<T, Tensor>) {
          tensor_to_proto(given, *proto.mutable_t());
        } else if constexpr (std::is_same_v<T, ValueType>) {
          type_to_proto(given, *proto.mutable_tp());
        } else {
          invalid("a recipe cannot set attribute '", proto.name(), "' in this way");
        }
      },
      value);
}

std::vector<OperatorForm::Parameter> parameters_of(const std::vector<onnx::OpSchema::FormalParameter>& formals) {
  std::vector<OperatorForm::Parameter> parameters;
  for (const auto& formal : formals) {
    auto& types = parameters.emplace_back(formal.GetName(), formal.GetTypeStr()).types;
    for (const std::string* spelling : formal.GetTypes()) {
      const auto [kind, element] = parse_schema_type(*spelling);
      types.push_back({*spelling, kind, element});
    }
    // The schema's own set is ordered by address.
    std::ranges::sort(types, {}, &OperatorForm::Type::spelling);
  }
  return parameters;
}

}  // namespace

std::shared_ptr<onnx::ModelProto> empty_model(int opset, const std::string& name) {
  auto model = std::make_shared<onnx::ModelProto>();
  model->set_ir_version(ir_version_of(opset));
  model->set_producer_name("onnx-assay");
  model->add_opset_import()->set_version(opset);
  model->mutable_graph()->set_name(name);
  return model;
}

void declare_as(const std::string& name, const ValueType& type, onnx::ValueInfoProto& proto) {
  proto.set_name(name);
  proto.clear_type();
  type_to_proto(type, *proto.mutable_type());
}

OperatorForm form_of(const onnx::OpSchema& schema) {
  OperatorForm form{.name = schema.Name(),
                    .version = schema.since_version(),
                    .inputs = parameters_of(schema.inputs()),
                    .outputs = parameters_of(schema.outputs()),
                    .min_inputs = schema.min_input(),
                    .max_inputs = schema.max_input(),
                    .min_outputs = schema.min_output(),
                    .max_outputs = schema.max_output()};
  for (const auto& [name, attribute] : schema.attributes()) form.attributes.insert(name);
  return form;
}

void write_attributes(const Draft& draft, const onnx::OpSchema& schema, onnx::NodeProto& node) {
  for (const auto& [key, value] : draft.attributes()) {
    Proto& attribute = *node.add_attribute();
    attribute.set_name(key);
    write_attribute(value, schema.attributes().at(key).type, attribute);
  }
  for (const auto& [key, source] : draft.graphs()) {
    Proto& attribute = *node.add_attribute();
    attribute.set_name(key);
    attribute.set_type(Proto::GRAPH);
    const auto status = onnx::OnnxParser::Parse(*attribute.mutable_g(), source.c_str());
    require(status.IsOK(), "graph '", key, "': ", status.ErrorMessage());
  }
}

std::shared_ptr<onnx::ModelProto> draft_to_model(const Draft& draft, const onnx::OpSchema& schema,
                                                 const std::string& name, Feeds& feeds) {
  auto model = empty_model(companion_opset(schema), name);
  if (!schema.domain().empty()) {
    auto& import = *model->add_opset_import();
    import.set_domain(schema.domain());
    import.set_version(schema.since_version());
  }
  onnx::GraphProto& graph = *model->mutable_graph();
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(schema.Name());
  if (!schema.domain().empty()) node.set_domain(schema.domain());

  for (size_t i = 0; i < draft.inputs().size(); ++i) {
    const auto& [value, constant] = draft.inputs()[i];
    node.add_input(value.present() ? input_name(schema, i) : "");
    if (constant) {
      tensor_to_proto(value.tensor(), *graph.add_initializer());
      graph.mutable_initializer()->rbegin()->set_name(node.input(i));
    } else if (value.present()) {
      declare_as(node.input(i), type_of(value), *graph.add_input());
      feeds[node.input(i)] = value;
    }
  }
  for (int i = 0; i < draft.output_count(); ++i) {
    if (draft.omits_output(i)) {
      node.add_output();
      continue;
    }
    const std::string output = output_name(schema, i);
    node.add_output(std::ranges::count(node.input(), output) > 0 ? output + "_out" : output);
    graph.add_output()->set_name(node.output(i));
  }
  write_attributes(draft, schema, node);
  return model;
}

}  // namespace assay
