#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace assay {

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

// Where the user's cache keeps the suite of a release, whether or not it is there yet.
std::filesystem::path cached_suite(const std::string& version);
// Exports it there unless it is. Of several runs at once, one does so and the others wait.
std::filesystem::path export_to_cache(const std::string& python, const std::string& version);

}  // namespace assay
