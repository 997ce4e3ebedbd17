#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "support/scratch_folder.h"

namespace assay {

// Content by path within a case's folder.
using FileSet = std::map<std::string, std::string>;

// Files that are too large to hold: where each lies now, by its path within the case.
using FileCopies = std::map<std::string, std::filesystem::path>;

// Whether a path, as written, names something within the folder that it starts from.
bool stays_inside(const std::filesystem::path& path);

// Makes the folder whole or not at all. `replace` lets it take the place of a case that assay wrote, beside whatever
// the user has added there.
void write_case_folder(const std::filesystem::path& folder, const FileSet& files, bool replace,
                       const FileCopies& copies = {});

// Does the same for case after case, with one scratch folder for all that have the same parent. An error ends its use.
class CaseWriter {
 public:
  void write(const std::filesystem::path& folder, const FileSet& files, bool replace, const FileCopies& copies = {});

 private:
  std::filesystem::path parent_;
  std::optional<ScratchFolder> scratch_;
};

// Refuses what `write_case_folder` would refuse, before any work is done.
void check_may_write(const std::filesystem::path& folder, bool replace);

// Writes the files one by one, and removes those of `ours` that are not among them. It is refused, with nothing
// changed, if any other file is in the way.
void update_case_folder(const std::filesystem::path& folder, const std::set<std::string>& ours, const FileSet& files,
                        const FileCopies& copies = {});

// Puts back a case that a killed run had moved aside for its successor. The caller holds the folder's lock.
void restore_displaced_cases(const std::filesystem::path& parent);

}  // namespace assay
