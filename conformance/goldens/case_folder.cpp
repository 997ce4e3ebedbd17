#include "conformance/goldens/case_folder.h"

#include <fcntl.h>

#include <cstdio>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "conformance/suites/golden_format.h"
#include "conformance/suites/suite.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// An old case that has made way for a new one. It may be the only copy, so it does not lie in a scratch folder.
constexpr std::string_view kDisplacedPrefix = ".assay.displaced-";

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

void write_content(const fs::path& folder, const FileSet& files, const FileCopies& copies) {
  for (const auto& [path, content] : files) throw_if_error(write_file(folder / path, content));
  for (const auto& [path, source] : copies) {
    const fs::path copy = folder / path;
    std::error_code failure;
    fs::create_directories(copy.parent_path(), failure);
    if (!failure) fs::copy_file(source, copy, failure);
    require(!failure, copy.native(), ": cannot write: ", failure.message());
  }
}

// Puts the old case back unless the new one has arrived.
void settle(const fs::path& displaced, const fs::path& folder, const ScratchFolder& bin) {
  fs::rename(displaced, is_taken(folder) ? bin.path() / displaced.filename() : folder);
}

void put_in_place(const fs::path& draft, const fs::path& folder, bool replace, const ScratchFolder& bin) {
  // An exchange leaves either the old case or the new one in place at every moment.
  const int how = replace && is_taken(folder) ? RENAME_EXCHANGE : RENAME_NOREPLACE;
  int failure = renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, folder.c_str(), how) == 0 ? 0 : errno;
  // Network file systems have only the plain rename.
  if (failure == EINVAL) {
    const fs::path displaced = folder.parent_path() / text(kDisplacedPrefix, folder.filename().native());
    if (how == RENAME_EXCHANGE) fs::rename(folder, displaced);
    failure = std::rename(draft.c_str(), folder.c_str()) == 0 ? 0 : errno;
    if (how == RENAME_EXCHANGE) settle(displaced, folder, bin);
  }
  require(failure == 0, folder.native(), ": cannot write: ", std::strerror(failure));
}

}  // namespace

bool stays_inside(const fs::path& path) {
  return !path.empty() && path.is_relative() && *path.lexically_normal().begin() != "..";
}

void check_may_write(const fs::path& folder, bool replace) {
  if (!is_taken(folder)) return;
  require(replace, folder.native(), " exists: add --force to replace it");
  // --force replaces cases, not whatever else happens to have the name.
  require(fs::is_directory(folder) &&
              (fs::is_empty(folder) || is_case_folder(folder) || fs::exists(folder / kProvenanceFile)),
          folder.native(), " exists, and is not a case");
}

void write_case_folder(const fs::path& folder, const FileSet& files, bool replace, const FileCopies& copies) {
  check_may_write(folder, replace);
  fs::create_directories(folder.parent_path());
  const ScratchFolder scratch(folder.parent_path());
  const fs::path draft = scratch.path() / "case";
  if (const absl::Status status = guarded([&] { write_content(draft, files, copies); }); !status.ok())
    throw_if_error({status.code(), absl::StrReplaceAll(status.message(), {{draft.native(), folder.native()}})});
  put_in_place(draft, folder, replace, scratch);
}

void restore_displaced_cases(const fs::path& parent) {
  if (!fs::is_directory(parent)) return;
  std::vector<std::string> displaced;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kDisplacedPrefix)) displaced.push_back(name);
  }
  for (const std::string& name : displaced)
    settle(parent / name, parent / name.substr(kDisplacedPrefix.size()), ScratchFolder(parent));
}

}  // namespace assay
