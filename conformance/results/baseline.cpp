#include "conformance/results/baseline.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "conformance/results/import.h"
#include "conformance/results/merge.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// A journal counts last: it may be that of the very run that is being resumed.
StoredRun most_complete_in(const fs::path& folder) {
  if (fs::exists(folder / kLastCompleteFile)) return open_results(folder / kLastCompleteFile, read_results);
  if (!fs::exists(folder / kResultsFile)) return open_last_run(folder, import_results);
  StoredRun written = open_results(folder / kResultsFile, import_results);
  return written.case_count == 0 ? open_last_run(folder, import_results) : std::move(written);
}

// In order of time.
std::vector<StoredRun> runs_in(const fs::path& folder) {
  std::vector<StoredRun> runs;
  if (fs::exists(folder / kLastFullFile)) runs.push_back(open_results(folder / kLastFullFile, read_results));
  runs.push_back(most_complete_in(folder));
  return runs;
}

bool is_same_backend(const Results& a, const Results& b) {
  return a.backend == b.backend && a.backend_options == b.backend_options;
}

bool has_cases(const StoredRun& run) { return run.case_count > 0; }

// In order of time.
std::vector<StoredRun> earlier_runs_below(const fs::path& top, const Results& run) {
  std::vector<StoredRun> parts;
  std::set<std::tuple<std::string, std::string, double, int>> seen;  // a site holds copies
  for (const fs::path& folder : find_run_folders(top)) {
    for (StoredRun& stored : runs_in(folder)) {
      const Results& part = stored.header;
      const bool is_this_run = part.started == run.started && stored.case_count == 0;
      if (is_same_backend(part, run) && !is_this_run && (run.night.empty() || part.label() < run.night) &&
          seen.emplace(part.selection, part.started, part.seconds, part.shard.index).second)
        parts.push_back(std::move(stored));
    }
  }
  const auto is_other_suite = [&](const StoredRun& part) { return part.header.suite != run.suite; };
  if (!std::ranges::all_of(parts, is_other_suite)) std::erase_if(parts, is_other_suite);
  return merge_shards(std::move(parts));
}

std::vector<StoredRun> candidates(const fs::path& path, const Results& run) {
  const fs::path folder = run_folder_of(path);
  if (!folder.empty() && holds_run(folder)) return runs_in(folder);
  if (fs::is_directory(path)) return earlier_runs_below(path, run);
  return {open_results(path, import_results)};
}

bool lies_within(const fs::path& folder, const fs::path& top) {
  if (folder.empty() || !fs::is_directory(top)) return false;
  const fs::path relative = fs::relative(folder, top);
  return !relative.empty() && *relative.begin() != "..";
}

std::string lack_of_runs(const fs::path& top, const Results& run) {
  return text(top.native(), ": it contains no results for ", run.backend, options_note(run.backend_options),
              run.night.empty() ? "" : " from before ", run.night);
}

// Results that are stored in a way that `find_run_folders` does not see.
void check_has_only_run_folders(const fs::path& top, const std::vector<fs::path>& folders, const fs::path& out,
                                const Results& run) {
  for (auto entry = fs::recursive_directory_iterator(top); entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    const bool is_known = std::ranges::count(folders, path) > 0 || fs::relative(path, out) == ".";
    if (is_known) entry.disable_recursion_pending();
    require(is_known || !(entry->is_symlink() || has_extension(path, ".json") || has_extension(path, ".xml")),
            lack_of_runs(top, run), ", but has ", path.native(),
            "; a history must hold each run as a real folder, as --out writes it");
  }
}

// Such a folder is new every night, so that no run would ever have a baseline.
bool is_named_after_night(const fs::path& folder, const Results& run) {
  const auto without_separators = [](std::string_view name) {
    return absl::StrReplaceAll(name, {{"-", ""}, {"_", ""}, {".", ""}, {"/", ""}});
  };
  const std::string date = date_of(run.label());
  return !date.empty() && absl::StrContains(without_separators(folder.native()), without_separators(date));
}

// A history that began without this backend, or that has it on a later night, suggests a mistake in the arguments.
void check_starts_history(const fs::path& top, const Results& run, const fs::path& out) {
  require(!is_named_after_night(top, run), lack_of_runs(top, run),
          ", and is named after tonight; give --baseline the folder that holds all nights, or leave it out once");
  const std::vector<fs::path> folders = find_run_folders(top);
  if (fs::relative(top, out) != ".") check_has_only_run_folders(top, folders, out, run);
  std::vector<StoredRun> all;
  for (const fs::path& folder : folders) {
    if (fs::relative(folder, out) != ".") std::ranges::move(runs_in(folder), std::back_inserter(all));
  }
  // A backend that never started has not given its name. Its flags stand for it, unless they have since worked.
  const auto has_same_flags = [&](const StoredRun& stored) { return stored.header.repeat_flags == run.repeat_flags; };
  const auto has_worked = [&](const StoredRun& stored) { return has_cases(stored) && has_same_flags(stored); };
  const bool goes_by_flags = !run.repeat_flags.empty() && std::ranges::none_of(all, has_worked);
  std::string first_try = run.label();
  for (const StoredRun& stored : all) {
    if (!has_cases(stored) && ((goes_by_flags && has_same_flags(stored)) || is_same_backend(stored.header, run)))
      first_try = std::min(first_try, stored.header.label());
  }
  for (const StoredRun& stored : all) {
    const Results& other = stored.header;
    const bool is_other_shard = other.label().starts_with(run.night) && other.shard.index != run.shard.index;
    require(!has_cases(stored) || (other.label() >= first_try && (!is_same_backend(other, run) || is_other_shard)),
            lack_of_runs(top, run), ", but has a run of ", other.backend, options_note(other.backend_options), " from ",
            other.label(), "; check --backend and --night, or leave out --baseline once to add a new backend");
  }
}

// Of a run that cannot be the baseline.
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
Baseline partial_baseline(const std::vector<StoredRun>& runs, const fs::path& path, const Results& run) {
  const auto complete = std::find_if(runs.rbegin(), runs.rend(), std::mem_fn(&StoredRun::is_complete));
  const auto started = std::ranges::find_if(runs, has_cases);
  Results best = (complete != runs.rend() ? *complete : started != runs.end() ? *started : runs.front()).read();
  const std::string flaw = text(path.native(), ": the baseline ", flaw_of(best));
  // The first run of all has no better one before it. An imported one does not say whether it was the first.
  const bool is_first = !best.has_baseline && (best.is_complete() || !best.backend.empty());
  require(is_first || (best.is_complete() && !run.filters.empty()), flaw,
          ", and would hide regressions: give --baseline a complete run of the whole suite, or a folder that contains "
          "all earlier runs");
  return {std::move(best.cases), flaw + ", so the tests that it lacks count as new"};
}

std::string shard_warning(const Results& baseline, const fs::path& path, const Results& run) {
  const auto [index, count] = baseline.shard;
  if (count == 1 || (index == run.shard.index && count == run.shard.count)) return "";
  return text(path.native(), ": the baseline is only shard ", index, "/", count,
              ", so the other tests count as new; give the folder that contains all its shards");
}

}  // namespace

Baseline read_baseline(const fs::path& path, const Results& run, const fs::path& out) {
  const std::vector<StoredRun> runs = candidates(path, run);
  if (std::ranges::none_of(runs, has_cases) && lies_within(out, path)) {
    check_starts_history(path, run, out);
    return {.warning = lack_of_runs(path, run) + ", so this first run has no baseline", .exists = false};
  }
  require(!runs.empty(), lack_of_runs(path, run), "; to start a history there, put --out inside it");
  for (auto stored = runs.rbegin(); stored != runs.rend(); ++stored) {
    if (!stored->is_complete() || (!stored->header.filters.empty() && stored->header.filters != run.filters)) continue;
    Results earlier = stored->read();
    if (!earlier.is_complete() || earlier.judged_nothing()) continue;

    std::string warning = shard_warning(earlier, path, run);
    const bool is_last = stored == runs.rbegin();
    if (warning.empty() && (!is_last || ends_in_incomplete_run(run_folder_of(path), earlier, run))) {
      warning = text(path.native(), ": its last run ", is_last ? "is incomplete" : flaw_of(runs.back().read()),
                     ", so the baseline is the run of ", earlier.label());
    }
    return {std::move(earlier.cases), warning};
  }
  return partial_baseline(runs, path, run);
}

}  // namespace assay
