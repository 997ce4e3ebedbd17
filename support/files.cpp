#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace assay {
namespace {

absl::Status system_error(const std::filesystem::path& path, std::string_view action) {
  return absl::ErrnoToStatus(errno, absl::StrCat(path.string(), ": cannot ", action));
}

}  // namespace

absl::StatusOr<std::string> read_file(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return system_error(path, "read");
  const absl::Cleanup closer = [file] { close(file); };
  struct stat info{};
  if (fstat(file, &info) != 0) return system_error(path, "read");

  // One spare byte lets the first read of a regular file be followed by its end; a pipe reports no size.
  std::string content(info.st_size + 1, '\0');
  size_t filled = 0;
  while (true) {
    const ssize_t count = read(file, content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return system_error(path, "read");
    if (count > 0) filled += count;
    if (filled == content.size()) content.resize(2 * filled + 4096);
  }
  content.resize(filled);
  return content;
}

absl::StatusOr<std::string> read_text_file(const std::filesystem::path& path) {
  absl::StatusOr<std::string> text = read_file(path);
  if (text.ok() && text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  return text;
}

std::string plain_file_name(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string name(text.substr(0, kLongest));
  for (char& c : name) c = absl::ascii_isalnum(c) || c == '-' || c == '.' ? c : '_';
  return name.empty() || name.front() == '.' ? "_" + name : name;
}

absl::Status write_file(const std::filesystem::path& path, std::string_view content) {
  static std::atomic<int> serial = 0;
  std::error_code ignored;  // `open` reports the same fault, with its cause.
  std::filesystem::create_directories(path.parent_path(), ignored);
  const std::filesystem::path target =
      std::filesystem::is_symlink(path, ignored) ? std::filesystem::weakly_canonical(path, ignored) : path;
  const std::filesystem::path draft = target.parent_path() / absl::StrCat(".assay-", getpid(), "-", serial++, ".tmp");

  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) return system_error(path, "write");
  const absl::Cleanup cleaner = [&] {
    close(file);
    unlink(draft.c_str());
  };
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && fchmod(file, old.st_mode) != 0) return system_error(path, "write");
  while (!content.empty()) {
    const ssize_t count = write(file, content.data(), content.size());
    if (count < 0 && errno != EINTR) return system_error(path, "write");
    if (count > 0) content.remove_prefix(count);
  }
  if (rename(draft.c_str(), target.c_str()) != 0) return system_error(path, "write");
  return absl::OkStatus();
}

}  // namespace assay
