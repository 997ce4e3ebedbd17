#pragma once

#include <string>
#include <vector>

namespace assay {

// One operator that ONNX defines or that the built-in registry holds.
struct OperatorRow {
  std::string op;
  std::string family;
  std::vector<int> kernel_versions;    // run by a kernel
  std::vector<int> function_versions;  // run by ONNX's function body
  std::vector<int> missing_versions;
  bool deprecated = false;
};

std::vector<OperatorRow> operator_table();
std::string to_markdown(const std::vector<OperatorRow>& rows);

}  // namespace assay
