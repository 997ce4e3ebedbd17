#include "conformance/goldens/case_folder.h"

#include <fcntl.h>

#include <cstdio>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "conformance/goldens/case_owners.h"
#include "conformance/suites/golden_format.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// An old case that has made way for a new one. It may be the only copy, so it does not lie in a scratch folder.
constexpr std::string_view kDisplacedPrefix = ".assay.displaced-";

void write_content(const fs::path& folder, const FileSet& files, const FileCopies& copies) {
  throw_if_error(write_new_folder(folder, files));
  for (const auto& [path, source] : copies) {
    const fs::path copy = folder / path;
    std::error_code failure;
    fs::create_directories(copy.parent_path(), failure);
    if (!failure) fs::copy_file(source, copy, failure);
    require(!failure, copy.native(), ": cannot write: ", failure.message());
  }
}

// Gives the draft's folder. An error names the case's.
fs::path write_draft(const ScratchFolder& scratch, const fs::path& folder, const FileSet& files,
                     const FileCopies& copies) {
  const fs::path draft = scratch.path() / "case";
  if (const absl::Status status = guarded([&] { write_content(draft, files, copies); }); !status.ok())
    throw_if_error({status.code(), absl::StrReplaceAll(status.message(), {{draft.native(), folder.native()}})});
  return draft;
}

// An exchange would take a link's place, or leave the user's shell in a folder that is gone.
bool can_be_exchanged(const fs::path& folder) {
  std::error_code unknown;
  return !fs::is_symlink(folder) && !stays_inside(fs::current_path(unknown).lexically_relative(fs::canonical(folder)));
}

CaseOwners owners_if_replaceable(const fs::path& folder, bool replace) {
  if (!is_taken(folder)) return {};
  const CaseOwners owners = fs::is_directory(folder) ? CaseOwners::of(folder) : CaseOwners{.others = {"."}};
  require(owners.others.empty() || owners.ours.contains(kProvenanceFile), folder.native(),
          " exists, and is not a case that assay wrote: choose another --out");
  if (!owners.claimed.empty()) throw_if_error(in_the_way(folder / *owners.claimed.begin()));
  require(replace, folder.native(), " exists: add --force to replace it");
  return owners;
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

void check_may_write(const fs::path& folder, bool replace) { owners_if_replaceable(folder, replace); }

void write_case_folder(const fs::path& folder, const FileSet& files, bool replace, const FileCopies& copies) {
  CaseWriter().write(folder, files, replace, copies);
}

void CaseWriter::write(const fs::path& folder, const FileSet& files, bool replace, const FileCopies& copies) {
  const CaseOwners owners = owners_if_replaceable(folder, replace);
  const bool exists = is_taken(folder);
  if (exists && !(owners.is_wholly_ours() && can_be_exchanged(folder)))
    return update_case_folder(folder, owners.ours, files, copies);
  if (!scratch_ || folder.parent_path() != parent_) {
    parent_ = folder.parent_path();
    fs::create_directories(parent_);
    scratch_.emplace(parent_);
  }
  put_in_place(write_draft(*scratch_, folder, files, copies), folder, replace, *scratch_);
  // The old case now lies in there.
  if (exists) scratch_.reset();
}

void update_case_folder(const fs::path& folder, const std::set<std::string>& ours, const FileSet& files,
                        const FileCopies& copies) {
  std::vector<std::string> paths;
  for (const auto& [path, content] : files) paths.push_back(path);
  for (const auto& [path, source] : copies) paths.push_back(path);
  for (const std::string& path : paths) {
    if (!ours.contains(path) && is_taken(folder / path)) throw_if_error(in_the_way(folder / path));
    for (fs::path above = fs::path(path).parent_path(); !above.empty(); above = above.parent_path()) {
      if (is_taken(folder / above) && !fs::is_directory(fs::symlink_status(folder / above)))
        throw_if_error(in_the_way(folder / above));
    }
  }

  const ScratchFolder scratch(folder);
  const fs::path draft = write_draft(scratch, folder, files, copies);
  for (const std::string& path : ours) {
    if (fs::exists(draft / path)) continue;
    // With each folder that it leaves empty.
    std::error_code not_empty;
    for (fs::path gone = path; !gone.empty() && fs::remove(folder / gone, not_empty);) gone = gone.parent_path();
  }
  // The record goes first, so that whatever a kill leaves of the new outputs is known to be ours.
  std::ranges::stable_partition(paths, [](const std::string& path) { return path == kProvenanceFile; });
  for (const std::string& path : paths) {
    fs::create_directories((folder / path).parent_path());
    fs::rename(draft / path, folder / path);
  }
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
