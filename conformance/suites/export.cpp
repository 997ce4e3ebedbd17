#include "conformance/suites/export.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "conformance/backends/process.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/folder_lock.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScript =
#include "suites/export_suite.py.inc"
    ;

// Gives the path, within `scratch`, of what the script wrote.
fs::path run_script(const std::string& python, const std::string& mode, const ScratchFolder& scratch,
                    const std::function<bool()>& interrupted = {}) {
  const fs::path result = scratch.path() / "result";
  const fs::path log = scratch.path() / "log";
  const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  require(output >= 0, log.native(), ": cannot write: ", std::strerror(errno));
  const absl::Cleanup closing = [=] { close(output); };
  Process process({python, "-c", std::string(kScript), mode, result}, output, -1, true, scratch.path());
  while (!process.poll()) {
    require(!interrupted || !interrupted(), "interrupted: nothing was written");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (process.wait() == 0 && fs::exists(result)) return result;
  const std::string printed(absl::StripAsciiWhitespace(read_file(log).value_or("")));
  // The log is on the same disk.
  require(!is_disk_full(scratch.path()), scratch.path().parent_path().native(), ": No space left on device");
  invalid("'", python, "' cannot ", mode, " ONNX's suite: ",
          printed.empty() ? text("it ", describe_exit(process.wait()), " and wrote nothing")
                          : printed.substr(printed.rfind('\n') + 1));
}

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

void check_may_replace(const fs::path& path, bool force) {
  require(force || !is_taken(path), path.native(), " exists: add --force to replace it");
}

// Moves the suite's parts into a folder that exists, and what they replace into `attic`. A failure undoes the moves.
void move_parts(const fs::path& suite, const fs::path& out, const fs::path& attic, bool force) {
  std::vector<fs::path> parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(suite)) parts.push_back(entry.path().filename());
  // The version file is the first to leave and the last to arrive, so that it marks a whole suite.
  std::ranges::partition(parts, [](const fs::path& part) { return part == kVersionFile; });
  for (const fs::path& part : parts) check_may_replace(out / part, force);

  std::vector<std::pair<fs::path, fs::path>> moved;
  absl::Cleanup undo = [&] {
    std::error_code ignored;
    for (; !moved.empty(); moved.pop_back()) fs::rename(moved.back().second, moved.back().first, ignored);
  };
  const auto move = [&](const fs::path& from, const fs::path& to) {
    fs::rename(from, to);
    moved.emplace_back(from, to);
  };
  fs::create_directory(attic);
  for (const fs::path& part : parts) {
    if (is_taken(out / part)) move(out / part, attic / part);
  }
  std::ranges::reverse(parts);
  for (const fs::path& part : parts) move(suite / part, out / part);
  std::move(undo).Cancel();
}

}  // namespace

void export_suite(const ExportOptions& options) {
  const std::string python = options.python.empty() ? default_python() : options.python;
  const fs::path out = (fs::absolute(options.out) / "").lexically_normal().parent_path();
  if (!is_taken(out)) {
    fs::create_directories(out.parent_path());
    const ScratchFolder scratch(out.parent_path());
    return fs::rename(run_script(python, "export", scratch, options.interrupted), out);
  }
  require(fs::is_directory(out), out.native(), " exists, and is not a folder");
  const FolderLock lock(out);
  check_may_replace(out / kVersionFile, options.force);
  const ScratchFolder scratch(out);
  move_parts(run_script(python, "export", scratch, options.interrupted), out, scratch.path() / "attic", options.force);
}

OnnxPackage locate_onnx(const std::string& python) {
  const ScratchFolder scratch;
  const std::string report = value_or_throw(read_file(run_script(python, "locate", scratch)));
  const std::pair<std::string, std::string> lines = absl::StrSplit(report, absl::MaxSplits('\n', 1));
  return {lines.first, lines.second};
}

}  // namespace assay
