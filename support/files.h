#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace assay {

absl::StatusOr<std::string> read_file(const std::filesystem::path& path);

// At most `size` bytes from its start; none if it cannot be read.
std::string read_start(const std::filesystem::path& path, size_t size);

// Reads a file that a person may have saved: the same, less a UTF-8 byte order mark.
absl::StatusOr<std::string> read_text_file(const std::filesystem::path& path);

// Replaces the file in one step, so that a crash or a full disk leaves the old content whole.
// Creates missing folders, follows a link and keeps the file's permissions.
absl::Status write_file(const std::filesystem::path& path, std::string_view content);

// Any text as a name that stays inside its folder: letters, digits and "_-.", with no leading dot.
std::string plain_file_name(std::string_view text);

}  // namespace assay
