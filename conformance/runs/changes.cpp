#include "conformance/runs/changes.h"

#include <re2/re2.h>
#include <sys/stat.h>

#include <set>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "conformance/backends/launch.h"
#include "conformance/installation.h"
#include "conformance/suites/case.h"
#include "interpreter/common/status.h"
#include "support/folder_entries.h"
#include "support/process.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kListLoadedFiles =
#include "runs/list_loaded_files.py.inc"
    ;

absl::Time change_time(const struct stat& info) { return absl::TimeFromTimespec(info.st_ctim); }

// A new entry in a folder sets both of its times. A move or a copy sets only one.
bool was_redirected(const fs::path& path, absl::Time start) {
  for (fs::path step = path; step.has_relative_path(); step = step.parent_path()) {
    struct stat info{};
    if (lstat(step.c_str(), &info) != 0) return true;
    if (change_time(info) >= start &&
        (S_ISLNK(info.st_mode) || change_time(info) != absl::TimeFromTimespec(info.st_mtim)))
      return true;
  }
  return false;
}

bool changed_below(const fs::path& path, absl::Time start, std::set<std::pair<dev_t, ino_t>>& seen) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || change_time(info) >= start) return true;
  if (stat(path.c_str(), &info) != 0 || change_time(info) >= start) return true;
  if (!S_ISDIR(info.st_mode) || !seen.emplace(info.st_dev, info.st_ino).second) return false;
  return std::ranges::any_of(list_folder(path),
                             [&](const FolderEntry& entry) { return changed_below(path / entry.name, start, seen); });
}

std::vector<std::string> program_and_libraries(const std::string& program) {
  const std::string found = Process::output_of({"sh", "-c", R"(command -v -- "$0")", program}).value_or("");
  std::vector<std::string> files = {found.substr(0, found.find('\n'))};
  const std::string listed = Process::output_of({"ldd", files.front()}).value_or("");
  static const LazyRE2 kLibrary = {R"(=> (.+) \(0x)"};
  std::string_view rest = listed;
  for (std::string library; RE2::FindAndConsume(&rest, *kLibrary, &library);) files.push_back(library);
  return files;
}

std::vector<std::string> files_of(const BackendOptions& options) {
  if (options.backend == "reference") return {assay_program()};
  std::string_view named = options.backend;
  const bool transforms = absl::ConsumePrefix(&named, "transform:");
  if (absl::ConsumePrefix(&named, "worker:") || absl::ConsumePrefix(&named, "exec:") ||
      (transforms && !is_python_transform(named)))
    return program_and_libraries(split_command(named).front());
  // A transform names a function in its module.
  if (absl::ConsumePrefix(&named, "python:") && transforms) named = named.substr(0, named.rfind('.'));
  const std::string module(named == "opencv" ? "cv2" : named);
  const std::string listed =
      Process::output_of({python_of(options), "-c", std::string(kListLoadedFiles), module}).value_or("");
  return absl::StrSplit(listed, '\n', absl::SkipEmpty());
}

}  // namespace

bool case_changed_since(const CaseFolder& folder, absl::Time start) {
  const auto has_changed = [&] {
    std::set<std::pair<dev_t, ino_t>> seen;
    // The model of one of ONNX's `real` cases lies elsewhere.
    return was_redirected(folder.path, start) || changed_below(folder.path, start, seen) ||
           changed_below(Case::open(folder).model_path.parent_path(), start, seen);
  };
  return guarded(has_changed).value_or(true);
}

std::optional<fs::path> changed_backend_file(const BackendOptions& backend, absl::Time start, absl::Time end) {
  for (const std::string& file : files_of(backend)) {
    struct stat info{};
    if (stat(file.c_str(), &info) == 0 && change_time(info) >= start && change_time(info) < end) return file;
  }
  return std::nullopt;
}

}  // namespace assay
