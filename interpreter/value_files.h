#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "reference_ops/base/value.h"

// Values as ONNX's messages: TensorProto, SequenceProto, OptionalProto or MapProto. The bytes do not say which of these
// they are, so the reader is told; where the kind is unknown it expects a tensor.
namespace assay {

absl::StatusOr<Value> parse_value(std::string_view bytes, ValueKind kind);
absl::StatusOr<std::string> serialize_value(const Value& value, const std::string& name = "");

// A file whose name ends in .npy is read as numpy's, and .json or .textproto as onnx.save_tensor writes them.
// Errors name the file.
absl::StatusOr<Value> read_value(const std::filesystem::path& path, ValueKind kind);
absl::Status write_value(const std::filesystem::path& path, const Value& value, const std::string& name = "");

}  // namespace assay
