#include "conformance/results/baseline.h"

#include <algorithm>
#include <set>

#include "conformance/results/import.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// A journal counts last: it may be that of the very run that is being resumed.
Results most_complete_in(const fs::path& folder) {
  if (fs::exists(folder / kLastCompleteFile)) return read_results(folder / kLastCompleteFile);
  if (!fs::exists(folder / kResultsFile)) return read_last_run(folder, import_results).results;
  Results written = import_results(folder / kResultsFile);
  return written.cases.empty() ? read_last_run(folder, import_results).results : std::move(written);
}

// In order of time.
std::vector<Results> runs_in(const fs::path& folder) {
  std::vector<Results> runs;
  if (fs::exists(folder / kLastFullFile)) runs.push_back(read_results(folder / kLastFullFile));
  runs.push_back(most_complete_in(folder));
  return runs;
}

// In order of time.
std::vector<Results> earlier_runs_below(const fs::path& top, const Results& run) {
  std::vector<SourcedResults> parts;
  std::set<std::tuple<std::string, std::string, double, int>> seen;  // a site holds copies
  for (const fs::path& folder : find_run_folders(top)) {
    for (Results& part : runs_in(folder)) {
      const bool is_this_run = part.started == run.started && part.cases.empty();
      if (part.backend == run.backend && part.backend_options == run.backend_options && !is_this_run &&
          (run.night.empty() || part.label() < run.night) &&
          seen.emplace(part.selection, part.started, part.seconds, part.shard.index).second)
        parts.push_back({folder, std::move(part)});
    }
  }
  require(!parts.empty(), top.native(), ": it holds no results.json of ", run.backend,
          options_note(run.backend_options), run.night.empty() ? "" : " from before ", run.night);
  const auto is_other_suite = [&](const SourcedResults& part) { return part.results.suite != run.suite; };
  if (!std::ranges::all_of(parts, is_other_suite)) std::erase_if(parts, is_other_suite);
  return merge_shards(std::move(parts));
}

std::vector<Results> candidates(const fs::path& path, const Results& run) {
  const fs::path folder = run_folder_of(path);
  if (!folder.empty() && holds_run(folder)) return runs_in(folder);
  if (fs::is_directory(path)) return earlier_runs_below(path, run);
  return {import_results(path)};
}

std::string_view flaw_of(const Results& run) {
  if (!run.is_complete()) return "is incomplete";
  return run.judged_nothing() ? "judged no case" : "was filtered";
}

// Not where its results have only just been set aside to make room for this run's.
bool ends_in_incomplete_run(const fs::path& folder, const Results& baseline, const Results& run) {
  if (folder.empty() || !fs::exists(folder / kLastCompleteFile)) return false;
  const std::string started = guarded([&] { return read_results(folder).started; }).value_or("");
  return started != run.started && started != baseline.started;
}

// For want of a run that covers this one's tests.
Baseline partial_baseline(std::vector<Results> runs, const fs::path& path, const Results& run) {
  const auto complete = std::find_if(runs.rbegin(), runs.rend(), std::mem_fn(&Results::is_complete));
  Results& best = complete == runs.rend() ? runs.front() : *complete;
  const std::string flaw = text(path.native(), ": the baseline ", flaw_of(best));
  // The first run of all has no better one before it. An imported one does not say whether it was the first.
  const bool is_first = !best.has_baseline && (best.is_complete() || !best.backend.empty());
  require(is_first || (best.is_complete() && !run.filters.empty()), flaw,
          ", and would hide regressions: name a complete run of the whole suite, or the folder of all nights");
  return {std::move(best.cases), flaw + ", so the tests that it lacks count as new"};
}

}  // namespace

Baseline read_baseline(const fs::path& path, const Results& run) {
  std::vector<Results> runs = candidates(path, run);
  const auto covering = std::find_if(runs.rbegin(), runs.rend(), [&](const Results& earlier) {
    return earlier.is_full() || (earlier.is_complete() && earlier.filters == run.filters && !earlier.judged_nothing());
  });
  if (covering == runs.rend()) return partial_baseline(std::move(runs), path, run);

  const auto [index, count] = covering->shard;
  std::string warning;
  if (count > 1 && (index != run.shard.index || count != run.shard.count)) {
    warning = text(path.native(), ": the baseline is only shard ", index, "/", count,
                   ", so the other tests count as new; name the folder of all its shards");
  } else if (covering != runs.rbegin() || ends_in_incomplete_run(run_folder_of(path), *covering, run)) {
    warning = text(path.native(), ": its last run ", covering == runs.rbegin() ? "is incomplete" : flaw_of(runs.back()),
                   ", so the baseline is that of ", covering->label());
  }
  return {std::move(covering->cases), warning};
}

}  // namespace assay
