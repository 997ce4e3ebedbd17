#include "conformance/suites/export.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <set>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/folder_lock.h"
#include "support/own_files.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/unfinished_suite.h"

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

// A line for each exported file, as sha256sum writes it.
constexpr std::string_view kRecordFile = ".exported";
using Record = std::set<std::string>;

std::vector<fs::path> files_at(const fs::path& path) {
  if (!is_taken(path)) return {};
  if (!fs::is_directory(fs::symlink_status(path))) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (entry.is_symlink() || !entry.is_directory()) files.push_back(entry);
  }
  return files;
}

std::string record_line(const fs::path& file, const fs::path& suite) {
  return text(value_or_throw(sha256_of_file(file)), "  ", file.lexically_relative(suite).native());
}

Record read_record(const fs::path& suite) {
  const std::string lines = read_file(suite / kRecordFile).value_or("");
  return absl::StrSplit(lines, '\n', [](std::string_view line) { return !line.empty() && !line.starts_with('#'); });
}

void write_record(const fs::path& suite, const Record& record) {
  throw_if_error(write_own_files({{suite / kRecordFile, signed_text(absl::StrJoin(record, "\n") + "\n")}}));
}

// Runs the script, and records what it wrote.
fs::path export_draft(const std::string& python, const ScratchFolder& scratch,
                      const std::function<bool()>& interrupted) {
  const fs::path suite = run_script(python, "export", scratch, interrupted);
  Record record;
  for (const fs::path& file : files_at(suite)) record.insert(record_line(file, suite));
  write_record(suite, record);
  return suite;
}

// Gives the record of the files in those parts of `out`, all of which an export must have written.
Record check_exported(const fs::path& out, const std::vector<fs::path>& parts, const fs::path& successor) {
  const Record record = read_record(out);
  // The first release kept no record, but wrote the version file last.
  const auto is_of_first_release = [&](const fs::path& file) {
    return record.empty() && fs::exists(out / kVersionFile) && fs::exists(out / "node") &&
           fs::exists(successor / file.lexically_relative(out)) &&
           fs::last_write_time(file) <= fs::last_write_time(out / kVersionFile);
  };
  Record found;
  for (const fs::path& part : parts) {
    for (const fs::path& file : files_at(out / part)) {
      if (part == kRecordFile) continue;
      const std::string line = fs::is_regular_file(fs::symlink_status(file)) ? record_line(file, out) : "";
      if (line.empty() || !(record.contains(line) || is_of_first_release(file))) throw_if_error(in_the_way(file));
      found.insert(line);
    }
  }
  return found;
}

void require_force(const fs::path& path, bool force) {
  require(force || !is_taken(path), path.native(), " exists: add --force to replace it");
}

// Moves the suite's parts into a folder that exists, and what they replace into `attic`. A failure undoes the moves.
void move_parts(const fs::path& suite, const fs::path& out, const fs::path& attic, bool force) {
  std::vector<fs::path> parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(suite)) parts.push_back(entry.path().filename());
  // The version file is the first to leave and the last to arrive, so that it marks a whole suite.
  std::ranges::partition(parts, [](const fs::path& part) { return part == kVersionFile; });
  Record old_and_new = check_exported(out, parts, suite);
  for (const fs::path& part : parts) require_force(out / part, force);
  // A kill may leave parts of both, which the next export must know for its own.
  old_and_new.merge(read_record(suite));
  std::erase(parts, kRecordFile);
  const bool was_whole = unfinished_parts(out).empty();
  UnfinishedSuite unfinished(out, {parts.begin(), parts.end()});

  std::vector<std::pair<fs::path, fs::path>> moved;
  absl::Cleanup undo = [&] {
    std::error_code ignored;
    for (; !moved.empty(); moved.pop_back()) fs::rename(moved.back().second, moved.back().first, ignored);
    if (was_whole) std::ignore = guarded([&] { unfinished.finish(); });
  };
  const auto move = [&](const fs::path& from, const fs::path& to) {
    fs::rename(from, to);
    moved.emplace_back(from, to);
  };
  fs::create_directory(attic);
  write_record(out, old_and_new);
  for (const fs::path& part : parts) {
    if (is_taken(out / part)) move(out / part, attic / part);
  }
  std::ranges::reverse(parts);
  for (const fs::path& part : parts) move(suite / part, out / part);
  std::move(undo).Cancel();
  fs::rename(suite / kRecordFile, out / kRecordFile);
  unfinished.finish();
}

}  // namespace

void export_suite(const ExportOptions& options) {
  const std::string python = options.python.empty() ? default_python() : options.python;
  const fs::path out = (fs::absolute(options.out) / "").lexically_normal().parent_path();
  if (!is_taken(out)) {
    fs::create_directories(out.parent_path());
    const ScratchFolder scratch(out.parent_path());
    return fs::rename(export_draft(python, scratch, options.interrupted), out);
  }
  require(fs::is_directory(out), out.native(), " exists, and is not a folder");
  const FolderLock lock(out);
  require_force(out / kVersionFile, options.force);
  const ScratchFolder scratch(out);
  move_parts(export_draft(python, scratch, options.interrupted), out, scratch.path() / "attic", options.force);
}

OnnxPackage locate_onnx(const std::string& python) {
  const ScratchFolder scratch;
  const std::string report = value_or_throw(read_file(run_script(python, "locate", scratch)));
  const std::pair<std::string, std::string> lines = absl::StrSplit(report, absl::MaxSplits('\n', 1));
  return {lines.first, lines.second};
}

}  // namespace assay
