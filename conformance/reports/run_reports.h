#pragma once

#include <filesystem>

#include "conformance/reports/scoreboard.h"
#include "support/draft_file.h"

namespace assay {

// All that a run writes from its results.json.
inline constexpr std::array<std::string_view, 7> kDerivedReports = {
    "junit.xml", "report.json", "trend.json", "nodes.csv", "support.md", "summary.md", "index.html"};

// What a site knows of a backend's runs before its latest.
struct EarlierRuns {
  std::vector<TrendPoint> trend;
  std::optional<Results> last_complete;  // needed only if the latest is incomplete
};

// results.json and every report of one run. Beside an incomplete one goes the last that was complete: that of
// `earlier`, or else the one whose place in the folder it takes.
FileContents run_reports(const Results& results, const std::filesystem::path& folder, EarlierRuns earlier = {});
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
