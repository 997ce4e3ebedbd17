#pragma once

#include <filesystem>
#include <functional>

#include "conformance/results/results_json.h"

// What an output folder says of the last run into it. One that was killed has left its cases only in its journal.
// The results.json beside that holds none, or, if the first release wrote the journal, an earlier run's.
namespace assay {

// The results that an incomplete run has taken the place of.
inline constexpr std::string_view kLastCompleteFile = "last_complete.json";
// Those that a filtered run, or one that judged nothing, has taken the place of.
inline constexpr std::string_view kLastFullFile = "last_full.json";

// The output folder that `path` is, or whose results.json it is. Empty for any other file.
std::filesystem::path run_folder_of(const std::filesystem::path& path);

// Whether a run has left its results or its journal in this very folder.
bool holds_run(const std::filesystem::path& folder);

// Those that do, at or below `top`, apart from `skipped` and what lies below it.
std::vector<std::filesystem::path> find_run_folders(const std::filesystem::path& top,
                                                    const std::filesystem::path& skipped = {});

// What stands for a run like this one until it has results.
Results unfinished_after(Results run);

struct SourcedResults {
  std::string file;
  Results results;
  bool is_from_journal = false;  // the run was killed, or is still going
};

using ResultsReader = Results (*)(const std::filesystem::path&);

// `path` is an output folder, or a file that `read` understands.
SourcedResults read_last_run(const std::filesystem::path& path, ResultsReader read);

// A run whose cases stay on disk until they are needed, so that a long history takes little memory.
struct StoredRun {
  bool is_complete() const { return case_count == header.planned && header.unfinished.empty(); }
  // With its cases.
  Results read() const;

  std::string file;
  Results header;  // without its cases and vanished tests
  int64_t case_count = 0;
  bool is_from_journal = false;
  std::function<Results()> load;  // gives those two
};

// The run in this very file, whatever lies beside it.
StoredRun open_results(const std::filesystem::path& file, ResultsReader read);
// The one that `read_last_run` would give.
StoredRun open_last_run(const std::filesystem::path& path, ResultsReader read);

}  // namespace assay
