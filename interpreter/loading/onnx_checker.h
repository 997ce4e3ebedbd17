#pragma once

#include <optional>
#include <string>

namespace onnx {
class ModelProto;
}

namespace assay {

// What ONNX's checker and its strict shape inference have against a model, as with `full_check`. Nothing if it is
// valid.
std::optional<std::string> checker_objection(const onnx::ModelProto& model);

}  // namespace assay
