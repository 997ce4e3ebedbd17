#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace onnx {
class ModelProto;
}

namespace assay {

// Says what bytes that are not the expected message seem to be: empty, a Git LFS pointer, a web page, cut short.
[[noreturn]] void refuse_message(std::string_view start, std::string_view expected);

// Binary, or ONNX's text syntax if the name ends in .onnxtxt. Errors name the file.
std::shared_ptr<onnx::ModelProto> read_model_proto(const std::filesystem::path& path);
std::shared_ptr<onnx::ModelProto> parse_model_proto(std::string_view bytes);

}  // namespace assay
