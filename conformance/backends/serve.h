#pragma once

#include "absl/status/status.h"
#include "conformance/backends/worker.h"

// The worker's end of the protocol. Each returns when the parent hangs up.
namespace assay {

absl::Status serve_reference(const LoadOptions& load, const RunOptions& run);

// The exit status by which an `exec:` command refuses a case.
inline constexpr int kRefusedStatus = 77;

// Runs `command` once for each request, with its placeholders filled in.
absl::Status serve_command(const std::string& command, const std::filesystem::path& scratch);

// Transforms each model with the tool that `tool.backend` names, and interprets the result.
absl::Status serve_transform(const BackendOptions& tool, const std::filesystem::path& scratch);

}  // namespace assay
