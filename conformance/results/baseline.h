#pragma once

#include <filesystem>

#include "conformance/results/results.h"

namespace assay {

struct Baseline {
  std::vector<CaseResult> cases;
  std::string warning;  // empty unless it is less than was asked for
  bool exists = true;   // false for the run that starts a history
};

// What `run` is to be compared with: a file that `import_results` reads, an output folder, or a folder with shards or
// nights below it. An incomplete or filtered run would hide what became of the tests that it lacks, so the last full
// one stands in for it. A run whose folder `out` lies within `path` may be the first, and then needs no baseline.
Baseline read_baseline(const std::filesystem::path& path, const Results& run, const std::filesystem::path& out);

}  // namespace assay
