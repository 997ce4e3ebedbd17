#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/draft_file.h"

// A command replaces or removes only files that assay wrote. A report is known by its name and by how it opens, so the
// answer holds for a folder of any release, wherever it has been copied. A new report needs a line in own_files.cpp.
namespace assay {

// Whether anything has the name, a link that leads nowhere included.
bool is_taken(const std::filesystem::path& path);

// Whether it is one of our reports, or a signed text that nobody has edited since. A link is followed.
bool is_own_file(const std::filesystem::path& path);

// The error for a file of the user's that lies where a command would write.
absl::Status in_the_way(const std::filesystem::path& path);

// Fails, naming the file, if writing there would lose something of the user's. Call it before a long job.
absl::Status check_may_replace(const std::filesystem::path& path);
absl::Status check_may_replace(const std::filesystem::path& folder, std::initializer_list<std::string_view> names);

// As `write_files`, but writes nothing if one of them may not be replaced.
absl::Status write_own_files(const FileContents& files);

// Leaves a file of the user's alone.
void remove_own_file(const std::filesystem::path& path);

// For a text that users go on to edit: adds a last line, a `#` comment, that holds the digest of the rest.
std::string signed_text(std::string_view content);

}  // namespace assay
