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

 private:
  std::vector<std::string> words_;
};

}  // namespace assay
