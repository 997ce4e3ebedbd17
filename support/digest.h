#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace assay {

// In hexadecimal.
std::string sha256(std::string_view bytes);
// The same of a file, which is read a piece at a time.
absl::StatusOr<std::string> sha256_of_file(const std::filesystem::path& path);
inline std::string short_digest(std::string_view bytes) { return sha256(bytes).substr(0, 16); }

}  // namespace assay
