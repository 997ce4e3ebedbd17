#include "conformance/reports/run_reports.h"

#include <re2/re2.h>

#include "conformance/reports/junit.h"
#include "conformance/reports/run_pages.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay {
namespace {

// By its opening, which saves reading a large run.
bool holds_complete_run(const std::filesystem::path& file) {
  static const LazyRE2 kComplete = {R"(\n "complete": true,)"};
  constexpr size_t kHeaderSize = 1 << 12;
  return RE2::PartialMatch(read_start(file, kHeaderSize), *kComplete) && is_own_file(file);
}

void remove_derived_reports(const std::filesystem::path& folder) {
  for (const std::string_view name : kDerivedReports) remove_own_file(folder / name);
}

// Moves them to where a baseline is looked for, which needs no room. If files of the user's have those names, they stay
// and are marked as unfinished.
void set_results_aside(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kResultsFile;
  if (!holds_complete_run(file)) return;
  if (check_may_replace(folder / kLastCompleteFile).ok())
    return std::filesystem::rename(file, folder / kLastCompleteFile);
  Results earlier = read_results(file);
  if (earlier.is_full() && check_may_replace(folder / kLastFullFile).ok())
    return std::filesystem::rename(file, folder / kLastFullFile);
  earlier.unfinished = "a later run could not start";
  throw_if_error(write_file(file, serialize_results(earlier)));
}

}  // namespace

FileContents run_reports(const Results& results, const std::filesystem::path& folder, EarlierRuns earlier) {
  FileContents files;
  if (!results.is_complete() && earlier.last_complete) {
    files.emplace_back(folder / kLastCompleteFile, serialize_results(*earlier.last_complete));
  } else if (!results.is_complete() && holds_complete_run(folder / kResultsFile)) {
    files.emplace_back(folder / kLastCompleteFile, value_or_throw(read_file(folder / kResultsFile)));
  }
  std::string serialized = serialize_results(results);
  const RankedFailures failures = rank_failures(results);
  const SupportMatrix matrix = support_matrix(results);
  earlier.trend.emplace_back(results);
  files.emplace_back(folder / "junit.xml", junit_xml(results));
  files.emplace_back(folder / "report.json", scoreboard_report(results));
  files.emplace_back(folder / "trend.json", scoreboard_trend(earlier.trend));
  files.emplace_back(folder / "nodes.csv", scoreboard_nodes(results));
  files.emplace_back(folder / "support.md", support_markdown(results, matrix));
  files.emplace_back(folder / "summary.md", run_summary(results, failures));
  files.emplace_back(folder / "index.html", run_page(results, failures, matrix, serialized));
  files.emplace_back(folder / kResultsFile, std::move(serialized));
  return files;
}

void remove_outdated_reports(const Results& results, const std::filesystem::path& folder) {
  if (!results.is_complete()) return;
  if (results.is_full()) {
    remove_own_file(folder / kLastFullFile);
  } else if (guarded([&] { return read_results(folder / kLastCompleteFile).is_full(); }).value_or(false)) {
    std::filesystem::rename(folder / kLastCompleteFile, folder / kLastFullFile);
  }
  remove_own_file(folder / kLastCompleteFile);
}

void write_run_reports(const Results& results, const std::filesystem::path& folder) {
  throw_if_error(write_own_files(run_reports(results, folder)));
  remove_outdated_reports(results, folder);
}

void mark_unfinished(const Results& run, const std::filesystem::path& folder) {
  const Results unfinished = unfinished_after(run);
  const absl::Status may_keep = check_may_replace(folder, {kLastCompleteFile, kLastFullFile});
  if (may_keep.ok() && write_own_files(run_reports(unfinished, folder)).ok()) return;

  // The disk is full, or a file of the user's is in the way. Our green reports go all the same, which needs no room.
  remove_derived_reports(folder);
  set_results_aside(folder);
  throw_if_error(may_keep);
  write_run_reports(unfinished, folder);
}

void withdraw_reports(const std::filesystem::path& folder) {
  const absl::StatusOr<Results> earlier = guarded([&] { return read_results(folder); });
  if (earlier.ok() && is_own_file(folder / kResultsFile)) {
    if (earlier->is_complete()) mark_unfinished(*earlier, folder);
  } else if (is_own_file(folder / "junit.xml")) {
    // Their results are gone or damaged, but the reports still give a verdict.
    remove_derived_reports(folder);
  }
}

bool is_report_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const auto is_same = [&](std::string_view name) {
    std::error_code absent;
    return std::filesystem::equivalent(path, folder / name, absent);
  };
  return is_same(".") || is_same(kResultsFile) || is_same(kLastCompleteFile) ||
         std::ranges::any_of(kDerivedReports, is_same);
}

}  // namespace assay
