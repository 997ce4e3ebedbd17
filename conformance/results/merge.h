#pragma once

#include "conformance/results/stored_runs.h"

namespace assay {

// Joins shards into whole runs, in order of time. Shards belong together if they have one backend, one selection of
// cases and one night: the same label, or without labels, starts within twelve hours. A missing one leaves its run
// incomplete, and a doubled one is an error.
std::vector<StoredRun> merge_shards(std::vector<StoredRun> parts);

}  // namespace assay
