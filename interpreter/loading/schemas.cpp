#include "interpreter/loading/schemas.h"

#include <onnx/defs/schema.h>

#include <mutex>

#include "interpreter/loading/functions.h"
#include "interpreter/loading/schema_registration.h"
#include "interpreter/loading/schema_table.h"
#include "reference_ops/core/registry.h"

namespace assay {
namespace {

template <class Imports>
void add_imports(const Imports& imports, Opsets& opsets) {
  Opsets highest;
  for (const auto& import : imports) {
    require(import.version() > 0 && import.version() <= INT_MAX, "opset ", import.version(), " of domain '",
            import.domain(), "' does not exist");
    // Of a domain that is imported twice, onnx.proto binds nodes to the highest version.
    int& version = highest[canonical_domain(import.domain())];
    version = std::max(version, static_cast<int>(import.version()));
  }
  for (const auto& [domain, version] : highest) opsets[domain] = version;
}

void allow(std::string_view spelling, Signature::Parameter& parameter) {
  const auto [kind, element] = parse_schema_type(spelling);
  uint64_t& mask = kind == ValueKind::kTensor     ? parameter.tensors
                   : kind == ValueKind::kSequence ? parameter.sequences
                   : kind == ValueKind::kOptional ? parameter.optionals
                                                  : parameter.maps;
  mask |= uint64_t{1} << static_cast<int>(element);
}

Signature make_signature(const onnx::OpSchema& schema) {
  Signature signature;
  const auto& constraints = schema.typeConstraintParams();
  for (const auto& input : schema.inputs()) {
    Signature::Parameter& parameter = signature.parameters.emplace_back(input.GetName());
    for (size_t i = 0; i < constraints.size() && input.GetIsHomogeneous(); ++i) {
      if (constraints[i].type_param_str == input.GetTypeStr()) parameter.group = static_cast<int>(i);
    }
    for (const auto& type : input.GetTypes()) allow(*type, parameter);
  }
  return signature;
}

// Omitted values at the end of a list do not count.
template <class Names>
int used_count(const Names& names) {
  int count = names.size();
  while (count > 0 && names[count - 1].empty()) --count;
  return count;
}

Opsets newest_opsets() {
  Opsets newest;
  for (const auto& [domain, range] : onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map())
    newest[domain] = range.second;
  for (const TableRow& row : schema_table()) {
    int& version = newest[std::string(row.domain())];
    version = std::max(version, row.version);
  }
  return newest;
}

}  // namespace

std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified_name(const std::string& domain, const std::string& op) {
  return canonical_domain(domain).empty() ? op : domain + "." + op;
}

Opsets opsets_of(const onnx::ModelProto& model) {
  Opsets opsets;
  // Imports came with version 3 of the format.
  if (model.ir_version() > 0 && model.ir_version() < 3) opsets[""] = 1;
  add_imports(model.opset_import(), opsets);
  return opsets;
}

Opsets opsets_of(const onnx::FunctionProto& function, Opsets caller) {
  add_imports(function.opset_import(), caller);
  return caller;
}

int newest_opset(const std::string& domain) {
  static const Opsets kNewest = newest_opsets();
  const auto newest = kNewest.find(domain);
  return newest == kNewest.end() ? 0 : newest->second;
}

void check_opset_is_known(const std::string& domain, int opset) {
  const int newest = newest_opset(domain);
  // onnxruntime revises its operators in place, so the version of its domain says nothing.
  if (newest > 0 && opset > newest && domain != kVendorDomain) {
    unsupported("opset ", opset, " of ", domain.empty() ? "ai.onnx" : domain, " is unknown; the newest known is ",
                newest);
  }
}

const onnx::OpSchema* find_schema(const std::string& domain, const std::string& op, int opset) {
  register_schemas();
  const TableRow* row = find_table_row(qualified_name(domain, op), opset);
  // The domains are compared because an operator's own name may hold a dot.
  return row != nullptr && row->domain() == domain ? &row->schema() : onnx::OpSchemaRegistry::Schema(op, opset, domain);
}

const onnx::ISchemaRegistry* schema_registry() {
  static const struct : onnx::ISchemaRegistry {
    const onnx::OpSchema* GetSchema(const std::string& op, int opset, const std::string& domain) const override {
      return find_schema(domain, op, opset);
    }
  } kRegistry;
  return &kRegistry;
}

std::vector<const onnx::OpSchema*> all_schemas(bool newer_too, bool vendors_too) {
  register_schemas();
  std::map<std::pair<std::string, int>, const onnx::OpSchema*> sorted;
  for (const onnx::OpSchema& copy : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    sorted[{qualified_name(copy.domain(), copy.Name()), copy.since_version()}] =
        find_schema(copy.domain(), copy.Name(), copy.since_version());
  }
  for (const TableRow& row : schema_table()) {
    if (!(row.is_vendors ? vendors_too : newer_too)) continue;
    if (Registry::built_in().find(row.name, row.version) != nullptr || has_function_body(row.schema()))
      sorted[{std::string(row.name), row.version}] = &row.schema();
  }
  std::vector<const onnx::OpSchema*> schemas;
  schemas.reserve(sorted.size());
  for (const auto& [key, schema] : sorted) schemas.push_back(schema);
  return schemas;
}

bool is_vendors(const onnx::OpSchema& schema) {
  const TableRow* row = find_table_row(qualified_name(schema.domain(), schema.Name()), schema.since_version());
  return row != nullptr && row->is_vendors;
}

void check_arity(const onnx::NodeProto& node, const onnx::OpSchema& schema, Deviation deviation) {
  const int inputs = used_count(node.input());
  require(inputs <= schema.max_input(), "it has ", inputs, " inputs, but takes at most ", schema.max_input());
  // A schema counts the optional inputs that stand before a variadic one, as Loop's do, even if none of those follows.
  for (int i = node.input_size(); i < schema.min_input(); ++i) {
    require(i < std::ssize(schema.inputs()) && schema.inputs()[i].GetOption() == onnx::OpSchema::Optional, "it has ",
            node.input_size(), " inputs, but needs ", schema.min_input());
    deviation(text("optional input '", schema.inputs()[i].GetName(),
                   "' is omitted, but should be listed with an empty name"));
  }
  const int outputs = used_count(node.output());
  require(outputs <= schema.max_output(), "it has ", outputs, " outputs, but gives at most ", schema.max_output());
  if (node.output_size() < schema.min_output()) deviation(text("it has fewer than ", schema.min_output(), " outputs"));
  for (int i = 0; i < std::min<int>(node.input_size(), schema.inputs().size()); ++i) {
    // The kernel refuses if it turns out to need the value.
    if (node.input(i).empty() && schema.inputs()[i].GetOption() == onnx::OpSchema::Single) {
      deviation(text("input '", schema.inputs()[i].GetName(), "' is omitted, but is not optional"));
    }
  }
}

std::pair<ValueKind, ElementType> parse_schema_type(std::string_view spelling) {
  const ValueKind kind = spelling.starts_with("seq")        ? ValueKind::kSequence
                         : spelling.starts_with("optional") ? ValueKind::kOptional
                         : spelling.starts_with("map")      ? ValueKind::kMap
                                                            : ValueKind::kTensor;
  spelling.remove_prefix(spelling.find_last_of("(, ") + 1);
  return {kind, parse_element_type(spelling.substr(0, spelling.find(')'))).value_or(ElementType::kUndefined)};
}

const Signature& signature_of(const onnx::OpSchema& schema) {
  static std::mutex mutex;
  static std::map<const onnx::OpSchema*, Signature> signatures;
  const std::lock_guard lock(mutex);
  const auto known = signatures.find(&schema);
  return known != signatures.end() ? known->second : signatures[&schema] = make_signature(schema);
}

}  // namespace assay
