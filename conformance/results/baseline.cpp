#include "conformance/results/baseline.h"

#include <algorithm>
#include <set>

#include "conformance/results/import.h"
#include "conformance/results/journal.h"
#include "conformance/results/results_json.h"
#include "conformance/results/stored_runs.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// A journal counts last: it may be that of the very run that is being resumed.
Results most_complete_in(const fs::path& folder) {
  if (fs::exists(folder / kLastCompleteFile)) return read_results(folder / kLastCompleteFile);
  std::optional<Results> recorded = fs::exists(folder / kResultsFile) ? std::nullopt : read_journal(folder);
  return recorded ? *std::move(recorded) : import_results(folder / kResultsFile);
}

// In order of time.
std::vector<Results> earlier_runs_below(const fs::path& top, const Results& run) {
  std::vector<SourcedResults> parts;
  std::set<std::tuple<std::string, std::string, double, int>> seen;  // a site holds copies
  for (const fs::path& folder : find_run_folders(top)) {
    Results part = most_complete_in(folder);
    const bool is_this_run = part.started == run.started && part.cases.empty();
    if (part.backend == run.backend && !is_this_run && (run.night.empty() || part.label() < run.night) &&
        seen.emplace(part.selection, part.started, part.seconds, part.shard.index).second)
      parts.push_back({folder, std::move(part)});
  }
  require(!parts.empty(), top.native(), ": it holds no results.json of ", run.backend,
          run.night.empty() ? "" : " from before ", run.night);
  const auto is_other_suite = [&](const SourcedResults& part) { return part.results.suite != run.suite; };
  if (!std::ranges::all_of(parts, is_other_suite)) std::erase_if(parts, is_other_suite);
  return merge_shards(std::move(parts));
}

std::vector<Results> candidates(const fs::path& path, const Results& run) {
  const fs::path folder = run_folder_of(path);
  if (!folder.empty() && holds_run(folder)) return {most_complete_in(folder)};
  if (fs::is_directory(path)) return earlier_runs_below(path, run);
  return {import_results(path)};
}

}  // namespace

Baseline read_baseline(const fs::path& path, const Results& run) {
  std::vector<Results> runs = candidates(path, run);
  const std::string remedy = ", and would hide regressions: name a complete run, or the folder of all nights";
  const auto complete = std::find_if(runs.rbegin(), runs.rend(), std::mem_fn(&Results::is_complete));
  if (complete == runs.rend()) {
    // The first run of all has no better one before it.
    require(!runs.front().has_baseline, path.native(), ": the baseline is incomplete", remedy);
    return {std::move(runs.front().cases),
            text(path.native(), ": the baseline is incomplete, so the tests that it lacks count as new")};
  }
  require(std::ranges::count(complete->cases, kUnfinishedTest, [](const CaseResult& c) { return c.facts.name; }) == 0,
          path.native(), ": the baseline is incomplete", remedy);

  const auto [index, count] = complete->shard;
  const fs::path folder = run_folder_of(path);
  Baseline baseline{std::move(complete->cases)};
  if (count > 1 && (index != run.shard.index || count != run.shard.count)) {
    baseline.warning = text(path.native(), ": the baseline is only shard ", index, "/", count,
                            ", so the other tests count as new; name the folder of all its shards");
  } else if (complete != runs.rbegin() || (!folder.empty() && fs::exists(folder / kLastCompleteFile))) {
    baseline.warning =
        text(path.native(), ": its last run is incomplete, so the baseline is that of ", complete->label());
  }
  return baseline;
}

}  // namespace assay
