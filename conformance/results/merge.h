#pragma once

#include "conformance/results/results.h"

namespace assay {

struct SourcedResults {
  std::string file;
  Results results;
  bool is_from_journal = false;  // the run was killed, or is still going
};

// Joins shards into whole runs, in order of time. Shards belong together if they have one backend, one selection of
// cases and one night: the same label, or without labels, starts within twelve hours. A missing one leaves its run
// incomplete, and a doubled one is an error.
std::vector<Results> merge_shards(std::vector<SourcedResults> parts);

}  // namespace assay
