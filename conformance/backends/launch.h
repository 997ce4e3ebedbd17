#pragma once

#include "conformance/backends/worker.h"

namespace assay {

// The command that starts a backend's worker. `scratch` is a folder that it may use.
std::vector<std::string> worker_command(const BackendOptions& options, const std::filesystem::path& scratch);

}  // namespace assay
