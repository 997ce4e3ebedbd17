#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "support/draft_file.h"

namespace assay {
namespace {

absl::Status read_error(const std::filesystem::path& path) {
  return absl::ErrnoToStatus(errno, absl::StrCat(path.string(), ": cannot read"));
}

}  // namespace

absl::StatusOr<std::string> read_file(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return read_error(path);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat info{};
  if (fstat(file, &info) != 0) return read_error(path);

  // One spare byte shows whether a regular file has grown; a pipe reports no size.
  std::string content(info.st_size + 1, '\0');
  size_t filled = 0;
  while (true) {
    const ssize_t count = read(file, content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return read_error(path);
    if (count > 0) filled += count;
    if (S_ISREG(info.st_mode) && filled > 0 && filled == info.st_size) break;
    if (filled == content.size()) content.resize(2 * filled + 4096);
  }
  content.resize(filled);
  return content;
}

std::string read_start(const std::filesystem::path& path, size_t size) {
  std::string start(size, '\0');
  start.resize(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  return start;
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
  DraftFile draft(path);
  absl::Status status = draft.write(content);
  if (status.ok()) status = draft.link();
  return status.ok() ? draft.publish() : status;
}

absl::Status write_new_folder(const std::filesystem::path& folder, const std::map<std::string, std::string>& files) {
  const auto failure = [&](const std::string& path) {
    const int cause = errno;
    return absl::ErrnoToStatus(cause, absl::StrCat(folder.native(), path.empty() ? "" : "/", path, ": cannot write"));
  };
  const int root = mkdir(folder.c_str(), 0777) == 0 ? open(folder.c_str(), O_PATH | O_CLOEXEC) : -1;
  if (root < 0) return failure("");
  const absl::Cleanup closer = [root] { close(root); };
  std::set<std::string> subfolders;
  for (const auto& [path, content] : files) {
    for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      const auto [subfolder, is_new] = subfolders.insert(path.substr(0, end));
      if (is_new && mkdirat(root, subfolder->c_str(), 0777) != 0 && errno != EEXIST) return failure(path);
    }
    const int file = openat(root, path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0) return failure(path);
    const bool is_written = write_fully(file, content);
    // A network file system may tell of a full disk only now.
    if (close(file) != 0 || !is_written) return failure(path);
  }
  return absl::OkStatus();
}

}  // namespace assay
