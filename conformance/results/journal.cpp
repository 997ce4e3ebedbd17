#include "conformance/results/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/str_split.h"
#include "conformance/json.h"
#include "conformance/results/results_json.h"
#include "interpreter/status.h"
#include "support/files.h"

namespace assay {

FolderLock::FolderLock(const std::filesystem::path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  require(!failure, folder.native(), ": cannot make the folder: ", failure.message());
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(descriptor_ >= 0, folder.native(), ": cannot open the folder: ", std::strerror(errno));
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    invalid(folder.native(), ": another run is writing to this folder");
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

Journal::Journal(const std::filesystem::path& folder, const std::string& identity, bool resume)
    : path_(folder / "journal.jsonl") {
  const std::string header = to_line({{"format", kResultsFormat}, {"run", identity}});
  std::string kept = header + "\n";
  if (resume && std::filesystem::exists(path_)) {
    kept = value_or_throw(read_file(path_));
    // The last line may have been cut off.
    kept.erase(kept.rfind('\n') + 1);
    const std::vector<std::string_view> lines = absl::StrSplit(kept, '\n', absl::SkipEmpty());
    require(!lines.empty() && lines.front() == header, path_.native(),
            ": it records a run of another backend, suite or setting; leave out --resume to start anew");
    for (size_t i = 1; i < lines.size(); ++i) {
      recovered_.push_back(
          at_place(text(path_.native(), ":", i + 1), [&] { return case_from_json(parse_json(lines[i])); }));
    }
  }
  throw_if_error(write_file(path_, kept));
  descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  require(descriptor_ >= 0, path_.native(), ": cannot write: ", std::strerror(errno));
}

Journal::~Journal() { close(descriptor_); }

void Journal::append(const CaseResult& result) {
  const std::string line = to_line(case_to_json(result)) + "\n";
  const ssize_t written = write(descriptor_, line.data(), line.size());
  require(written == std::ssize(line), path_.native(), ": cannot write: ", std::strerror(written < 0 ? errno : ENOSPC));
}

void Journal::discard() { std::filesystem::remove(path_); }

}  // namespace assay
