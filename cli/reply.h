#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

// What `assay --reply FILE COMMAND` tells the Python package beyond its exit status: lines of JSON, each an object.
// Without that flag, replies go nowhere.
namespace assay::cli {

void open_reply(const std::filesystem::path& file);

// Both may be called from a signal handler.
void reply(std::string_view line);
// {"error": "invalid"}, or "unsupported", or "limit".
void reply_failure(absl::StatusCode code);

// Prints the message as an error, and replies with its kind.
void report_failure(const absl::Status& status);

}  // namespace assay::cli
