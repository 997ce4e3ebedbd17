#include "conformance/generation/coverage.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "conformance/suites/case.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

using Pairs = std::map<const onnx::OpSchema*, std::set<std::string>>;
using Types = std::map<std::string, std::string>;

// As a schema spells it, less any spaces.
std::string spelling(const ValueType& type) {
  const std::string_view element = info(type.element_type).onnx_name;
  if (!type.inner) return text("tensor(", element, ")");
  if (type.kind == ValueKind::kMap) return text("map(", element, ",", info(type.inner->element_type).onnx_name, ")");
  return text(type.kind == ValueKind::kSequence ? "seq(" : "optional(", spelling(*type.inner), ")");
}

std::string normal(const std::string& spelled) {
  std::string plain = absl::StrReplaceAll(spelled, {{" ", ""}});
  const size_t value = plain.find(",tensor(");
  return value == std::string::npos ? plain : plain.erase(value + 1, 7).substr(0, plain.size() - 1);
}

void add_pairs(const onnx::GraphProto& graph, Opsets& opsets, Types types, Pairs& pairs) {
  for (const auto* values : {&graph.input(), &graph.value_info(), &graph.output()}) {
    for (const auto& value : *values) types[value.name()] = spelling(type_from_proto(value.type()));
  }
  for (const auto& tensor : graph.initializer())
    types[tensor.name()] = spelling({ValueKind::kTensor, element_type_from_number(tensor.data_type())});
  for (const onnx::NodeProto& node : graph.node()) {
    const std::string domain = canonical_domain(node.domain());
    const onnx::OpSchema* schema = find_schema(domain, node.op_type(), opsets[domain]);
    const auto& values = schema != nullptr && schema->inputs().empty() ? node.output() : node.input();
    if (!values.empty()) pairs[schema].insert(types[values[0]]);
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) add_pairs(attribute.g(), opsets, types, pairs);
    }
  }
}

Pairs pairs_in(const std::vector<std::filesystem::path>& suites) {
  Pairs pairs;
  for (const CaseFolder& folder : find_cases(suites)) {
    // A broken case covers nothing, and one whose types cannot be inferred covers what it declares.
    guarded([&] {
      const Case test = Case::open(folder);
      if (!test.model) return;
      if (test.model->graph().node_size() > 1)
        guarded([&] { onnx::shape_inference::InferShapes(*test.model, schema_registry()); }).IgnoreError();
      Opsets opsets = opsets_of(*test.model);
      add_pairs(test.model->graph(), opsets, {}, pairs);
    }).IgnoreError();
  }
  return pairs;
}

}  // namespace

std::vector<const onnx::OpSchema*> current_schemas(bool newer_too, bool vendors_too) {
  std::vector<const onnx::OpSchema*> schemas = all_schemas(newer_too, vendors_too);
  std::erase_if(schemas, [](const onnx::OpSchema* schema) { return schema->deprecated(); });
  return schemas;
}

std::vector<std::string> first_types(const onnx::OpSchema& schema) {
  std::vector<std::string> types;
  for (const std::string* type : (schema.inputs().empty() ? schema.outputs() : schema.inputs()).front().GetTypes())
    types.push_back(*type);
  std::ranges::sort(types);
  return types;
}

absl::StatusOr<std::string> coverage_table(const std::vector<std::filesystem::path>& suites, bool newer_too,
                                           bool vendors_too) {
  return guarded([&] {
    Pairs pairs = pairs_in(suites);
    std::string table = "| Operator | Version | Types covered | Not covered |\n|---|---|---|---|\n";
    size_t covered = 0;
    size_t total = 0;
    for (const onnx::OpSchema* schema : current_schemas(newer_too, vendors_too)) {
      std::vector<std::string> missing = first_types(*schema);
      const size_t allowed = missing.size();
      const size_t used =
          std::erase_if(missing, [&](const std::string& type) { return pairs[schema].contains(normal(type)); });
      covered += used;
      total += allowed;
      table += text("| ", qualified_name(schema->domain(), schema->Name()), " | ", schema->since_version(), " | ", used,
                    " of ", allowed, " | ", used == 0 ? "all" : absl::StrJoin(missing, ", "), " |\n");
    }
    return text(table, "\n", covered, " of ", total, " pairs of operator version and first-input type are covered.\n");
  });
}

}  // namespace assay
