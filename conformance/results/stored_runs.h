#pragma once

#include <filesystem>

#include "conformance/results/merge.h"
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

// `path` is an output folder, or a file that `read` understands.
SourcedResults read_last_run(const std::filesystem::path& path, Results (*read)(const std::filesystem::path&));

}  // namespace assay
