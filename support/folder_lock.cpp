#include "support/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "support/scratch_folder.h"

namespace assay {

FolderLock::FolderLock(const std::filesystem::path& folder) : folder_(folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw std::system_error(failure, folder.native() + ": cannot make the folder");
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) {
    failure.assign(errno, std::generic_category());
    throw std::system_error(failure, folder.native() + ": cannot open the folder");
  }
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw std::runtime_error(folder.native() + ": another run is writing to this folder");
  }
  sweep_scratch(folder);
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace assay
