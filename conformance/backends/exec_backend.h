#pragma once

#include "conformance/backends/protocol.h"

namespace assay {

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
