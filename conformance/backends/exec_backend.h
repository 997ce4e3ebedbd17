#pragma once

#include "conformance/backends/protocol.h"

namespace assay {

// Thrown where there is no room for the command's files. It is no outcome of a case, so it passes `guarded`.
struct ScratchFault {
  std::string message;
};

// A backend that is a command, run once for each request on files in a scratch folder.
class ExecBackend {
 public:
  explicit ExecBackend(const std::string& command);

  std::string name() const { return std::filesystem::path(words_.front()).filename(); }
  Reply run(const Request& request, const std::filesystem::path& scratch) const;

  // For a command that writes a model to {output}. After a pass, that is `transformed_model(scratch)`.
  Reply transform(const Request& request, const std::filesystem::path& scratch) const;
  static std::filesystem::path transformed_model(const std::filesystem::path& scratch) {
    return scratch / "out" / "transformed.onnx";
  }

 private:
  Reply execute(const Request& request, const std::filesystem::path& scratch,
                const std::vector<std::string>& outputs) const;

  std::vector<std::string> words_;
};

}  // namespace assay
