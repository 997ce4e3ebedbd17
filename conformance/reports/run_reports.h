#pragma once

#include <filesystem>

#include "conformance/results/results.h"
#include "support/draft_file.h"

namespace assay {

// results.json and every report of one run. Beside an incomplete one goes the last that was complete: `last_complete`,
// or else the one whose place in the folder it takes.
FileContents run_reports(const Results& results, const std::filesystem::path& folder,
                         const Results* last_complete = nullptr);
// Once they are written: removes what they have made out of date.
void remove_outdated_reports(const Results& results, const std::filesystem::path& folder);

// Both steps.
void write_run_reports(const Results& results, const std::filesystem::path& folder);

// For the start of a run: makes the folder read as failed, whatever happens next. Complete results that are there stay
// as last_complete.json. It throws if the disk is full or a file of the user's has a report's name, but still removes
// the earlier reports.
void mark_unfinished(const Results& run, const std::filesystem::path& folder);
// The same for a command that does not yet know its run, and only if the folder holds a complete one.
void withdraw_reports(const std::filesystem::path& folder);

// Whether `path` is the folder itself, or a file that those two replace.
bool is_report_in(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace assay
