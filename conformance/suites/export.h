#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace assay {

// It is written last, so it marks a whole suite.
inline constexpr std::string_view kVersionFile = "ONNX_VERSION";

struct ExportOptions {
  std::string python;  // the default interpreter if empty
  std::filesystem::path out;
  bool force = false;
  std::function<bool()> interrupted;
};

// Writes the whole suite of the interpreter's onnx package, or nothing. Other files in the folder stay.
void export_suite(const ExportOptions& options);

struct OnnxPackage {
  std::string version;
  std::filesystem::path test_data;
};

// Asks the interpreter.
OnnxPackage locate_onnx(const std::string& python);

}  // namespace assay
