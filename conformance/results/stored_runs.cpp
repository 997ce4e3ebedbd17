#include "conformance/results/stored_runs.h"

#include <set>

#include "conformance/results/journal.h"
#include "interpreter/common/status.h"

namespace assay {

namespace fs = std::filesystem;

namespace {

// For a run that has no header to read by itself.
StoredRun open_by_reading(const fs::path& path, const std::function<SourcedResults()>& read) {
  SourcedResults whole = read();
  StoredRun run{
      whole.file, {}, std::ssize(whole.results.cases), whole.is_from_journal, [read] { return read().results; }};
  // A pipe cannot be read twice.
  if (fs::is_other(path)) run.load = [results = whole.results] { return results; };
  run.header = std::move(whole.results);
  run.header.cases = std::vector<CaseResult>();
  run.header.vanished = std::vector<std::string>();
  return run;
}

}  // namespace

fs::path run_folder_of(const fs::path& path) {
  if (fs::is_directory(path)) return path;
  if (path.filename() != kResultsFile) return {};
  return path.has_parent_path() ? path.parent_path() : ".";
}

bool holds_run(const fs::path& folder) {
  return fs::exists(folder / kResultsFile) || fs::exists(folder / kJournalFile) ||
         fs::exists(folder / kLastCompleteFile);
}

std::vector<fs::path> find_run_folders(const fs::path& top, const fs::path& skipped) {
  std::vector<fs::path> found;
  if (holds_run(top)) found.push_back(top);
  for (const fs::path& below : std::set<fs::path>(fs::directory_iterator(top), {})) {
    std::error_code absent;
    if (fs::is_directory(fs::symlink_status(below)) && !fs::equivalent(below, skipped, absent))
      std::ranges::move(find_run_folders(below, skipped), std::back_inserter(found));
  }
  return found;
}

Results unfinished_after(Results run) {
  run.cases.clear();
  run.vanished.clear();
  run.planned = 0;
  run.seconds = 0;
  run.unfinished = "the run did not finish";
  return run;
}

SourcedResults read_last_run(const fs::path& path, ResultsReader read) {
  const fs::path folder = run_folder_of(path);
  std::optional<Results> recorded = folder.empty() ? std::nullopt : read_journal(folder);
  if (!recorded && !folder.empty() && holds_run(folder) && !fs::exists(folder / kResultsFile))
    return {path, unfinished_after(read_results(folder / kLastCompleteFile))};
  if (!recorded) return {path, read(path)};
  // A run that was interrupted has written both; one that never began has kept an older journal.
  absl::StatusOr<Results> written = guarded([&] { return read(path); });
  if (written.ok() && (written->started == recorded->started
                           ? written->unfinished.empty() && written->cases.size() >= recorded->cases.size()
                           : written->started > recorded->started && !written->is_complete() &&
                                 (!written->cases.empty() || recorded->is_complete())))
    return {path, *std::move(written)};
  return {path, *std::move(recorded), true};
}

Results StoredRun::read() const {
  Results loaded = load();
  Results run = header;
  run.cases = std::move(loaded.cases);
  run.vanished = std::move(loaded.vanished);
  require(std::ssize(run.cases) <= run.planned, file, ": it has changed while it was being read");
  return run;
}

StoredRun open_results(const fs::path& file, ResultsReader read) {
  std::optional<ResultsHeader> header = read_results_header(file);
  if (!header) return open_by_reading(file, [=] { return SourcedResults{file, read(file)}; });
  header->run.vanished = std::vector<std::string>();
  return {file, std::move(header->run), header->case_count, false, [=] { return read(file); }};
}

StoredRun open_last_run(const fs::path& path, ResultsReader read) {
  const fs::path folder = run_folder_of(path);
  if (!folder.empty() && (fs::exists(folder / kJournalFile) || !fs::exists(folder / kResultsFile)))
    return open_by_reading(path, [=] { return read_last_run(path, read); });
  StoredRun run = open_results(folder == path ? folder / kResultsFile : path, read);
  run.file = path;
  return run;
}

}  // namespace assay
