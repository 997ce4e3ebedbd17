#include "interpreter/operator_table.h"

#include <onnx/defs/schema.h>

#include "absl/strings/str_join.h"
#include "interpreter/loading/functions.h"
#include "interpreter/loading/gradient.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/registry.h"

namespace assay {

std::vector<OperatorRow> operator_table() {
  const Registry& registry = Registry::built_in();
  std::map<std::string, OperatorRow> rows;
  for (const onnx::OpSchema* schema : all_schemas(true, true)) {
    const std::string op = qualified_name(schema->domain(), schema->Name());
    OperatorRow& row = rows[op];
    if (op == kGradientOperator) row.family = "training";
    const bool has_kernel = op == kGradientOperator || registry.find(op, schema->since_version()) != nullptr;
    (has_kernel                   ? row.kernel_versions
     : has_function_body(*schema) ? row.function_versions
                                  : row.missing_versions)
        .push_back(schema->since_version());
    row.deprecated = schema->deprecated();
  }
  for (const Registry::Entry& entry : registry.entries()) {
    OperatorRow& row = rows[entry.op];
    if (row.kernel_versions.empty()) row.kernel_versions.push_back(entry.since);
    row.family = entry.family;
  }
  std::vector<OperatorRow> table;
  for (auto& [op, row] : rows) {
    row.op = op;
    table.push_back(std::move(row));
  }
  return table;
}

std::string to_markdown(const std::vector<OperatorRow>& rows) {
  std::string table = "| Operator | Family | Versions |\n|---|---|---|\n";
  for (const OperatorRow& row : rows) {
    std::vector<std::string> parts;
    const auto add = [&](std::string_view label, const std::vector<int>& versions) {
      if (!versions.empty()) parts.push_back(text(label, absl::StrJoin(versions, ", ")));
    };
    add("", row.kernel_versions);
    add("by function body: ", row.function_versions);
    add("missing: ", row.missing_versions);
    if (row.deprecated) parts.emplace_back("deprecated");
    table += text("| ", row.op, " | ", row.family, " | ", absl::StrJoin(parts, "; "), " |\n");
  }
  return table;
}

}  // namespace assay
