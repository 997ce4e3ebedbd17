#pragma once

#include <filesystem>
#include <string>

namespace assay {

// A new hidden folder that is removed, with all it holds, when this object ends. If the process is killed, the next one
// to work in the same parent folder removes it.
class ScratchFolder {
 public:
  // In TMPDIR.
  ScratchFolder();
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

// Tells why a child process failed to write there, when it cannot say so itself.
bool is_disk_full(const std::filesystem::path& folder);

// How the names of this machine's scratch files and folders begin. Their owner holds a lock on each before it fills it.
const std::string& scratch_prefix();

// Removes those that have lost their owner. A process looks at a folder only once.
void sweep_scratch(const std::filesystem::path& folder);

}  // namespace assay
