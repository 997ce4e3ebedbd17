#pragma once

#include <filesystem>
#include <map>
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

// Makes a folder of these files, by their paths within it. It takes a third of the system calls of `write_file`, but a
// crash leaves files cut short: it is for a draft that is moved into place afterwards.
absl::Status write_new_folder(const std::filesystem::path& folder, const std::map<std::string, std::string>& files);

// Any text as a name that stays inside its folder: letters, digits and "_-.", with no leading dot.
std::string plain_file_name(std::string_view text);

}  // namespace assay
