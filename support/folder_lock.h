#pragma once

#include <filesystem>

namespace assay {

// Holds an output folder, which it makes, against other runs for as long as it lives. Throws if another holds it.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  int descriptor_;
};

}  // namespace assay
