#include "conformance/subjects/model_building.h"

#include <onnx/defs/schema.h>

#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

std::string formal_name(const std::vector<onnx::OpSchema::FormalParameter>& parameters, size_t i) {
  const auto& parameter = parameters.at(std::min(i, parameters.size() - 1));
  return parameter.GetOption() == onnx::OpSchema::Variadic ? text(parameter.GetName(), "_", i + 1 - parameters.size())
                                                           : parameter.GetName();
}

}  // namespace

int ir_version_of(int opset) {
  constexpr std::pair<int, int> kFirstOpsets[] = {{28, 14}, {25, 13}, {24, 12}, {23, 11}, {21, 10},
                                                  {19, 9},  {15, 8},  {12, 7},  {11, 6},  {10, 5}};
  for (const auto& [first, ir] : kFirstOpsets) {
    if (opset >= first) return ir;
  }
  return 4;  // the first in which an initializer need not be an input
}

int companion_opset(const onnx::OpSchema& schema) {
  if (schema.domain().empty() && !is_vendors(schema)) return schema.since_version();
  return schema.domain() == "ai.onnx.preview" ? 26 : 21;
}

std::string input_name(const onnx::OpSchema& schema, size_t position) { return formal_name(schema.inputs(), position); }

std::string output_name(const onnx::OpSchema& schema, size_t position) {
  return formal_name(schema.outputs(), position);
}

void declare_outputs(onnx::ModelProto& model, const std::vector<Value>& values) {
  for (int i = 0; i < std::ssize(values); ++i) {
    onnx::TypeProto& type = *model.mutable_graph()->mutable_output(i)->mutable_type();
    type.Clear();
    type_to_proto(type_of(values[i]), type);
  }
}

}  // namespace assay
