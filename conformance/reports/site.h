#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

// Reads results (files, or folders with results.json anywhere below), merges their shards, and writes the reports of
// the one run that this gives, or else a site over all backends and nights. Gives each backend's latest run.
// A run with a killed or missing shard is shown as incomplete; if it is the only run, that is also an error.
absl::StatusOr<std::vector<Results>> write_site(const std::vector<std::filesystem::path>& sources,
                                                const std::filesystem::path& out);

// Makes an earlier site, or an earlier run's reports, read as failed. Its results stay available as baselines.
// It spares the `sources` that are yet to be read.
void withdraw_site(const std::filesystem::path& out, const std::vector<std::filesystem::path>& sources = {});

}  // namespace assay
