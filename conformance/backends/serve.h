#pragma once

#include "absl/status/status.h"
#include "interpreter/model.h"

// The worker's end of the protocol. Each returns when the parent hangs up.
namespace assay {

absl::Status serve_reference(const LoadOptions& load, const RunOptions& run);

// The exit status by which an `exec:` command refuses a case.
inline constexpr int kRefusedStatus = 77;

// Runs `command` once for each request, with its placeholders filled in.
absl::Status serve_command(const std::string& command, const std::filesystem::path& scratch);

}  // namespace assay
