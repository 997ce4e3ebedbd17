#pragma once

#include <string_view>
#include <vector>

namespace onnx {
class OpSchema;
}

// The schemas that ONNX 1.23 adds to the default domain, which the linked libonnx 1.22 lacks. Moving to libonnx 1.23
// deletes this file and its source. They stay out of libonnx's registry, which a host process may share.
namespace assay {

inline constexpr int kNewerOpset = 28;

// Null unless one of them is in force at `opset`. Each is built when it is first asked for.
const onnx::OpSchema* find_newer_schema(std::string_view op, int opset);
std::vector<const onnx::OpSchema*> newer_schemas();

}  // namespace assay
