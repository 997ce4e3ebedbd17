#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace onnx {
class ModelProto;
}

namespace assay {

// In any letter case.
bool has_extension(const std::filesystem::path& path, std::string_view extension);

// Refuses what a failed checkout or download leaves in a file's place: nothing, a Git LFS pointer, a web page.
void refuse_placeholder(std::string_view start, std::string_view expected);
// For bytes that are not the expected message: says whether they are one of those, or else damaged.
[[noreturn]] void refuse_message(std::string_view start, std::string_view expected);

// Binary, or ONNX's text syntax if the name ends in .onnxtxt. Errors name the file.
std::shared_ptr<onnx::ModelProto> read_model_proto(const std::filesystem::path& path);
std::shared_ptr<onnx::ModelProto> parse_model_proto(std::string_view bytes);

}  // namespace assay
