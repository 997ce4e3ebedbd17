#pragma once

#include "conformance/backends/worker.h"

namespace assay {

// Whether it is `exec:`. Its worker is ours, and needs a scratch folder.
inline bool runs_command(const BackendOptions& options) { return options.backend.starts_with("exec:"); }

// Throws if the backend is of no known form.
void check_backend(const BackendOptions& options);

// Of the programs and Python files that the backend's own words name by a path; empty if there are none.
std::string digest_of_backend(const BackendOptions& options);

// The command that starts a backend's worker.
std::vector<std::string> worker_command(const BackendOptions& options, const std::filesystem::path& scratch);

}  // namespace assay
