#pragma once

#include <filesystem>

#include "conformance/goldens/json_cases/json_tensor.h"

namespace onnx {
class OpSchema;
}

namespace assay {

// Where given, these win over the manifest and the folder's name.
struct OperatorChoice {
  std::string name;  // "Conv", "ai.onnx.Conv" or "ai.onnx.ml.Scaler"
  int opset = 0;
};

// A kernel's test.json, and the operator that its cases are for.
struct JsonCaseFile {
  // Reads no case yet, so that a broken one costs only itself. Errors name the file.
  static JsonCaseFile read(const std::filesystem::path& path, const OperatorChoice& choice);

  // A case without a name is "case_N".
  std::vector<std::string> case_names() const;
  // "ai.onnx.Conv".
  std::string operator_name() const;

  std::filesystem::path path;
  std::shared_ptr<const OrderedJson> content;
  std::shared_ptr<const OrderedJson> manifest;  // an empty object where there is none
  const onnx::OpSchema* schema = nullptr;
  int opset = 0;
};

// Whether a search of a folder takes the file for a case file: test.json, or one named as in ai.onnx.Conv.json.
bool is_json_case_file(const std::filesystem::path& path);

}  // namespace assay
