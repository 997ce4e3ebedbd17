#include "interpreter/value_files.h"

#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/formats/npy.h"
#include "interpreter/formats/value_proto.h"
#include "support/files.h"

namespace assay {

absl::StatusOr<Value> parse_value(std::string_view bytes, ValueKind kind) {
  return guarded([&] { return parse_value_proto(bytes, kind, {}); });
}

absl::StatusOr<std::string> serialize_value(const Value& value, const std::string& name) {
  return guarded([&] { return serialize_value_proto(value, name); });
}

absl::StatusOr<Value> read_value(const std::filesystem::path& path, ValueKind kind) {
  return guarded([&] {
    const bool is_text = encoding_of(path) == Encoding::kJson || encoding_of(path) == Encoding::kTextProto;
    std::string bytes = value_or_throw(is_text ? read_text_file(path) : read_file(path));
    return at_place(path.native(), [&]() -> Value {
      if (has_extension(path, ".npy")) return parse_npy(bytes);
      if (is_text) bytes = binary_value_proto(bytes, path, kind);
      return parse_value_proto(bytes, kind, path.has_parent_path() ? path.parent_path() : ".");
    });
  });
}

absl::Status write_value(const std::filesystem::path& path, const Value& value, const std::string& name) {
  const absl::StatusOr<std::string> bytes = serialize_value(value, name);
  return bytes.ok() ? write_file(path, *bytes) : bytes.status();
}

}  // namespace assay
