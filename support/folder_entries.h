#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace assay {

struct FolderEntry {
  std::string name;
  bool is_plain_file = false;    // as far as the listing tells: no folder, link or device
  bool is_plain_folder = false;  // likewise: no link
};

// Sorted by name. It takes a fraction of the time of a directory_iterator, which builds a path for every entry.
// A folder that cannot be read throws.
std::vector<FolderEntry> list_folder(const std::filesystem::path& folder);

}  // namespace assay
