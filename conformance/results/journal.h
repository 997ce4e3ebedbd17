#pragma once

#include <filesystem>

#include "conformance/results/results.h"
#include "support/folder_lock.h"

namespace assay {

inline constexpr std::string_view kJournalFile = "journal.jsonl";

// Records each case as it finishes, so that a run that is killed can be reported and resumed.
class Journal {
 public:
  // `identity` says what is being run; empty until the backend has given its name. `run` has the cases that are done
  // already.
  Journal(const FolderLock& held, const std::string& identity, const Results& run);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // A later record of a case replaces an earlier one.
  void append(const CaseResult& result);
  // Once the results are written whole.
  void discard();

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

// The run that a folder's journal records, as far as it got; nothing if there is no journal. With `identity`, a journal
// of any other run is refused.
std::optional<Results> read_journal(const std::filesystem::path& folder, const std::string& identity = "");

}  // namespace assay
