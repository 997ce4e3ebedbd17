#pragma once

#include <filesystem>
#include <string>

#include "reference_ops/base/value.h"

// A value as a serialized TensorProto, SequenceProto, OptionalProto or MapProto.
namespace assay {

// `folder` holds any external data; it is empty where there may be none.
Value parse_value_proto(std::string_view bytes, ValueKind kind, const std::filesystem::path& folder);
// The name that it carries; empty if it has none, or is not of that kind.
std::string name_in_value_proto(std::string_view bytes, ValueKind kind);
// The binary message for one that onnx.save_tensor wrote as JSON or in protobuf's text format.
std::string binary_value_proto(const std::string& text, const std::filesystem::path& path, ValueKind kind);
std::string serialize_value_proto(const Value& value, const std::string& name);

}  // namespace assay
