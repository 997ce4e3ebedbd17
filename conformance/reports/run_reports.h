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

// Refuses a folder in which a file of the user's has the name of a report, before any work is done.
void check_may_write_reports(const std::filesystem::path& folder);

}  // namespace assay
