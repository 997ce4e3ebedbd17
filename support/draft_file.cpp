#include "support/draft_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <list>

#include "absl/strings/str_cat.h"
#include "support/scratch_folder.h"

namespace assay {

namespace fs = std::filesystem;

bool write_fully(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = write(descriptor, content.data(), content.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.remove_prefix(count);
  }
  return true;
}

DraftFile::~DraftFile() {
  if (is_linked_) unlink(draft_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status DraftFile::failure() const {
  const int cause = errno;
  return absl::ErrnoToStatus(cause, absl::StrCat(path_.native(), ": cannot write"));
}

absl::Status DraftFile::open() {
  struct stat old{};
  replaces_ = stat(path_.c_str(), &old) == 0;
  if (replaces_ && !S_ISREG(old.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    return descriptor_ < 0 ? failure() : absl::OkStatus();
  }
  std::error_code unresolved;
  target_ = fs::canonical(path_, unresolved);
  if (unresolved) target_ = path_;
  const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  if (std::error_code refused; !fs::create_directories(folder, refused) && refused) {
    errno = refused.value();
    return failure();
  }
  if (replaces_) sweep_scratch(folder);

  // It starts from the clock, since process numbers come round again.
  static std::atomic<int64_t> serial = std::chrono::system_clock::now().time_since_epoch().count();
  draft_ = folder / absl::StrCat(scratch_prefix(), getpid(), "-", serial++);
  descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    descriptor_ = ::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    is_linked_ = descriptor_ >= 0;
  }
  if (descriptor_ < 0) return failure();
  flock(descriptor_, LOCK_EX);
  // Only root may give a file away.
  if (replaces_) std::ignore = fchown(descriptor_, geteuid() == 0 ? old.st_uid : geteuid(), old.st_gid);
  return replaces_ && fchmod(descriptor_, old.st_mode) != 0 ? failure() : absl::OkStatus();
}

absl::Status DraftFile::write(std::string_view content) {
  if (absl::Status status = open(); !status.ok()) return status;
  if (!write_fully(descriptor_, content)) return failure();
  if (draft_.empty()) return absl::OkStatus();
  // A network file system may tell of a full disk only now.
  return (replaces_ ? fdatasync(descriptor_) : close(dup(descriptor_))) != 0 ? failure() : absl::OkStatus();
}

absl::Status DraftFile::link() {
  if (draft_.empty() || is_linked_) return absl::OkStatus();
  const std::string unnamed = absl::StrCat("/proc/self/fd/", descriptor_);
  is_linked_ = linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  return is_linked_ ? absl::OkStatus() : failure();
}

absl::Status DraftFile::publish() {
  if (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) return failure();
  is_linked_ = false;
  return absl::OkStatus();
}

absl::Status write_files(const FileContents& files) {
  std::list<DraftFile> drafts;
  for (const auto& [path, content] : files) {
    if (absl::Status status = drafts.emplace_back(path).write(content); !status.ok()) return status;
  }
  for (const auto step : {&DraftFile::link, &DraftFile::publish}) {
    for (DraftFile& draft : drafts) {
      if (absl::Status status = (draft.*step)(); !status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace assay
