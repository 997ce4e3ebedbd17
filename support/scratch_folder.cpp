#include "support/scratch_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <set>

#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// An empty one that is younger may be about to be locked.
constexpr int kGraceSeconds = 60;

fs::path temporary_folder() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != 0 ? named : "/tmp";
}

void remove_if_abandoned(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat info{};
  std::error_code ignored;
  if (fstat(descriptor, &info) == 0 && info.st_uid == geteuid() &&
      (!fs::is_empty(path, ignored) || std::time(nullptr) - info.st_mtime > kGraceSeconds) &&
      flock(descriptor, LOCK_EX | LOCK_NB) == 0)
    fs::remove_all(path, ignored);
  close(descriptor);
}

}  // namespace

ScratchFolder::ScratchFolder() : ScratchFolder(temporary_folder()) {}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  sweep_scratch(parent);
  std::string name = fs::absolute(parent / (scratch_prefix() + "XXXXXX"));
  if (mkdtemp(name.data()) == nullptr) {
    const int failure = errno;
    throw std::system_error(failure, std::generic_category(), parent.native() + ": cannot make a scratch folder");
  }
  path_ = name;
  lock_ = open(name.c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock_, LOCK_EX);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  close(lock_);
}

bool is_disk_full(const fs::path& folder) {
  std::error_code unknown;
  const fs::space_info room = fs::space(folder, unknown);
  return room.capacity > 0 && (geteuid() == 0 ? room.free : room.available) == 0;
}

const std::string& scratch_prefix() {
  // A network file system may hide the locks of other machines, so each sweeps only its own.
  static const std::string kPrefix = [] {
    char host[HOST_NAME_MAX + 1] = {};
    gethostname(host, HOST_NAME_MAX);
    return ".assay-" + plain_file_name(host) + "+";
  }();
  return kPrefix;
}

void sweep_scratch(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<fs::path> swept;
  if (const std::lock_guard lock(mutex); !swept.insert(folder).second) return;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (entry->path().filename().native().starts_with(scratch_prefix())) remove_if_abandoned(*entry);
  }
}

}  // namespace assay
