#include "interpreter/loading/schema_table.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/schema.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

using nlohmann::json;
using onnx::AttributeProto;
using onnx::OpSchema;

std::vector<TableRow> index_rows() {
  const std::string_view table =
#include "loading/schema_table.txt.inc"
      ;
  std::vector<TableRow> rows;
  for (const std::string_view line : absl::StrSplit(table, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#')) continue;
    const std::array<std::string_view, 4> fields = absl::StrSplit(line, absl::MaxSplits(' ', 3));
    rows.push_back({fields[0], std::stoi(std::string(fields[1])), fields[2] != "onnx", fields[3]});
  }
  return rows;
}

OpSchema::Attribute attribute_of(const std::string& name, const json& entry) {
  AttributeProto::AttributeType type = AttributeProto::UNDEFINED;
  require(AttributeProto::AttributeType_Parse(entry.at("type").get<std::string>(), &type), "attribute '", name,
          "' has an unknown type");
  if (!entry.contains("default")) return {name, "", type, entry.contains("required")};
  const json& value = entry["default"];
  AttributeProto proto;
  proto.set_name(name);
  proto.set_type(type);
  switch (type) {
    case AttributeProto::INT:
      proto.set_i(value.get<int64_t>());
      break;
    case AttributeProto::FLOAT:
      proto.set_f(value.get<float>());
      break;
    case AttributeProto::STRING:
      proto.set_s(value.get<std::string>());
      break;
    case AttributeProto::INTS:
      for (const json& item : value) proto.add_ints(item.get<int64_t>());
      break;
    case AttributeProto::FLOATS:
      for (const json& item : value) proto.add_floats(item.get<float>());
      break;
    case AttributeProto::STRINGS:
      for (const json& item : value) proto.add_strings(item.get<std::string>());
      break;
    default:
      unsupported("the schema table cannot hold the default of attribute '", name, "'");
  }
  return {name, "", proto};
}

void add_function_body(OpSchema& schema, const std::string& source) {
  onnx::FunctionProto body;
  const auto status = onnx::OnnxParser::Parse(body, source.c_str());
  require(status.IsOK(), "the function body of ", schema.Name(), " cannot be read: ", status.ErrorMessage());
  schema.FunctionBody({body.node().begin(), body.node().end()},
                      {body.opset_import().begin(), body.opset_import().end()}, schema.since_version());
}

// An output has the element type of the inputs that share its type parameter, or the only type that it may have.
void infer_element_types(const OpSchema& schema, onnx::InferenceContext& context) {
  for (size_t i = 0; i < std::min(context.getNumOutputs(), schema.outputs().size()); ++i) {
    const OpSchema::FormalParameter& output = schema.outputs()[i];
    if (output.GetTypes().size() == 1) {
      const auto [kind, element] = parse_schema_type(**output.GetTypes().begin());
      if (kind == ValueKind::kTensor) onnx::updateOutputElemType(context, i, static_cast<int>(element));
      continue;
    }
    for (size_t j = 0; j < std::min(context.getNumInputs(), schema.inputs().size()); ++j) {
      if (context.hasInput(j) && schema.inputs()[j].GetTypeStr() == output.GetTypeStr())
        onnx::propagateElemTypeFromInputToOutput(context, j, i);
    }
  }
}

// A version that adds only types keeps the inference of the one before. A new attribute or value may change the shapes.
onnx::InferenceFunction inference_of(const OpSchema& schema) {
  const OpSchema* older = onnx::OpSchemaRegistry::Schema(schema.Name(), schema.since_version(), schema.domain());
  const auto counts = [](const OpSchema& of) {
    return std::tuple(of.attributes().size(), of.inputs().size(), of.outputs().size());
  };
  if (older != nullptr && counts(*older) == counts(schema)) return older->GetTypeAndShapeInferenceFunction();
  return [&schema](onnx::InferenceContext& context) { infer_element_types(schema, context); };
}

// Owns the spellings of types that its parameters point to, because libonnx cannot parse those of the newer types.
class TableSchema {
 public:
  explicit TableSchema(const TableRow& row) {
    const json entry = json::parse(row.json);
    schema_.SetName(std::string(row.name.substr(row.name.rfind('.') + 1)));
    schema_.SetDomain(std::string(row.domain())).SinceVersion(row.version);
    if (entry.contains("deprecated")) schema_.Deprecate();
    for (const auto& [name, attribute] : entry.at("attributes").items()) schema_.Attr(attribute_of(name, attribute));
    for (const auto& [parameter, types] : entry.at("types").items()) schema_.TypeConstraint(parameter, {}, "");
    if (entry.contains("body")) add_function_body(schema_, entry["body"].get<std::string>());
    // Finalize counts the parameters, and in doing so replaces their types with the empty lists above.
    set_parameters(entry);
    schema_.Finalize();
    set_parameters(entry);
    schema_.TypeAndShapeInferenceFunction(inference_of(schema_));
  }

  const OpSchema& schema() const { return schema_; }

 private:
  void set_parameters(const json& entry) {
    const json &inputs = entry.at("inputs"), &outputs = entry.at("outputs"), &types = entry.at("types");
    for (int i = 0; i < std::ssize(inputs); ++i) schema_.Input(i, parameter_of(inputs[i], types));
    for (int i = 0; i < std::ssize(outputs); ++i) schema_.Output(i, parameter_of(outputs[i], types));
  }

  OpSchema::FormalParameter parameter_of(const json& entry, const json& types) {
    const auto type = entry.at("type").get<std::string>();
    onnx::DataTypeSet allowed;
    for (const std::string& spelling : types.value(type, std::vector{type}))
      allowed.insert(&*spellings_.insert(spelling).first);
    const auto option = entry.contains("at_least")   ? OpSchema::Variadic
                        : entry.contains("optional") ? OpSchema::Optional
                                                     : OpSchema::Single;
    return OpSchema::FormalParameter(entry.at("name").get<std::string>(), allowed, type, "", option,
                                     !entry.contains("mixed"), entry.value("at_least", 1));
  }

  OpSchema schema_;
  std::set<std::string> spellings_;
};

}  // namespace

std::string_view TableRow::domain() const {
  const size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

const OpSchema& TableRow::schema() const {
  static std::mutex mutex;
  static std::map<const TableRow*, TableSchema> built;
  const std::lock_guard lock(mutex);
  return built.try_emplace(this, *this).first->second.schema();
}

std::span<const TableRow> schema_table() {
  static const std::vector<TableRow> kRows = index_rows();
  return kRows;
}

const TableRow* find_table_row(std::string_view name, int opset) {
  const TableRow* found = nullptr;
  for (const TableRow& row : std::ranges::equal_range(schema_table(), name, {}, &TableRow::name)) {
    if (row.version <= opset) found = &row;
  }
  return found;
}

}  // namespace assay
