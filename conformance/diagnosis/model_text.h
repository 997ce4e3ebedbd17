#pragma once

#include <string>

namespace onnx {
class ModelProto;
}

namespace assay {

// The model in ONNX's text syntax, with its constants spelled out.
struct ModelText {
  static ModelText of(const onnx::ModelProto& model);

  std::string source;
  bool is_exact = false;  // parsing it gives the same model
};

}  // namespace assay
