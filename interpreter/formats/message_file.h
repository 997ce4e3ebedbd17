#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace google::protobuf {
class Message;
}
namespace onnx {
class ModelProto;
}

namespace assay {

// In any letter case.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

enum class Encoding { kBinary, kOnnxText, kTextProto, kJson };

// By the extension, as onnx.save and onnx.load choose it.
Encoding encoding_of(const std::filesystem::path& path);
// Whether it is a model in one of the text encodings. Other files end in .json too, so the content of those decides.
bool is_text_model(const std::filesystem::path& path);
// For JSON and protobuf's text format.
void parse_text_message(const std::string& source, Encoding encoding, google::protobuf::Message& message);

// Such as "a zip archive", by a file's first 512 bytes; empty if it is none.
std::string_view archive_kind(std::string_view start);

// Refuses what a failed checkout or download leaves in a file's place: nothing, a Git LFS pointer, a web page.
void refuse_placeholder(std::string_view start, std::string_view expected);
// For bytes that are not the expected message: says whether they are one of those, or else damaged.
[[noreturn]] void refuse_message(std::string_view start, std::string_view expected);

// In the encoding that its name gives. Errors name the file.
std::shared_ptr<onnx::ModelProto> read_model_proto(const std::filesystem::path& path);
std::shared_ptr<onnx::ModelProto> parse_model_proto(std::string_view bytes);

}  // namespace assay
