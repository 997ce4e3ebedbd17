#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

// Holds an output folder, which it makes, against other runs for as long as it lives.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

// Records each case as it finishes, so that a run that is killed can be resumed.
class Journal {
 public:
  // `identity` says what is being run. With `resume`, what an earlier run of the same thing recorded is kept.
  Journal(const std::filesystem::path& folder, const std::string& identity, bool resume);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // In the order written: a later record of a case replaces an earlier one.
  const std::vector<CaseResult>& recovered() const { return recovered_; }
  void append(const CaseResult& result);
  // Once the results are written whole.
  void discard();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::vector<CaseResult> recovered_;
};

}  // namespace assay
