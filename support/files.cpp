#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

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

  // One spare byte lets the first read of a regular file be followed by its end; a pipe reports no size.
  std::string content(info.st_size + 1, '\0');
  size_t filled = 0;
  while (true) {
    const ssize_t count = read(file, content.data() + filled, content.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return read_error(path);
    if (count > 0) filled += count;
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

}  // namespace assay
