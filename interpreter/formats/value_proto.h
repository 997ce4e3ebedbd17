#pragma once

#include <filesystem>
#include <string>

#include "reference_ops/base/value.h"

// A value as a serialized TensorProto, SequenceProto, OptionalProto or MapProto.
namespace assay {

// `folder` holds any external data; it is empty where there may be none.
Value parse_value_proto(std::string_view bytes, ValueKind kind, const std::filesystem::path& folder);
std::string serialize_value_proto(const Value& value, const std::string& name);

}  // namespace assay
