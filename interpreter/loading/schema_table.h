#pragma once

#include <span>
#include <string_view>

namespace onnx {
class OpSchema;
}

// The schemas that the linked libonnx lacks, from schema_table.txt, which write_schema_table.py writes. They stay out
// of libonnx's registry, which a host process may share. Callers use the lookup of schemas.h, which covers both.
namespace assay {

struct TableRow {
  std::string_view name;  // with its domain, as the kernels' registry spells it
  int version = 0;
  bool is_vendors = false;  // or else it is from a newer release of ONNX
  std::string_view json;

  std::string_view domain() const;
  // Built when it is first asked for.
  const onnx::OpSchema& schema() const;
};

// Sorted by name, then version.
std::span<const TableRow> schema_table();
// The row in force at `opset`; null if there is none.
const TableRow* find_table_row(std::string_view name, int opset);

}  // namespace assay
