#include "support/folder_entries.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <memory>

namespace assay {

std::vector<FolderEntry> list_folder(const std::filesystem::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  std::vector<FolderEntry> entries;
  while (listing) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..")
      entries.push_back({std::string(name), entry->d_type == DT_REG, entry->d_type == DT_DIR});
  }
  if (const std::error_code cause(errno, std::generic_category()); cause)
    throw std::filesystem::filesystem_error("cannot list", folder, cause);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

}  // namespace assay
