#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace assay {

// A file's new content, which takes the place of the old only once it is whole. Call the three steps in order.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path path) : path_(std::move(path)) {}
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  // Where the file system allows, it has no name yet, so that a kill leaves nothing behind.
  absl::Status write(std::string_view content);
  // Gives it a hidden name: the last step that needs room on the disk.
  absl::Status link();
  absl::Status publish();

 private:
  absl::Status open();
  absl::Status failure() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // where `path_` leads
  std::filesystem::path draft_;   // empty for a device or a pipe, which is written as it is
  int descriptor_ = -1;
  bool is_linked_ = false;
  bool replaces_ = false;
};

// False, with errno set, if it cannot.
bool write_fully(int descriptor, std::string_view content);

using FileContents = std::vector<std::pair<std::filesystem::path, std::string>>;

// As `write_file` for each, but none is replaced until all are written, so that a full disk cannot mix old and new.
absl::Status write_files(const FileContents& files);

}  // namespace assay
