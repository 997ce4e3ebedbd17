#pragma once

#include "conformance/goldens/jobs/make_goldens.h"

namespace assay {

// Each line names its file and case.
struct CheckedGoldens {
  // What Python's `golden` returns, on one line.
  std::string json() const;

  int64_t cases = 0;                   // whose stored values were compared with ours
  int64_t hashed_files = 0;            // that were compared with their provenance
  std::vector<std::string> wrong;      // outside the case's tolerance or bound
  std::vector<std::string> stale;      // no longer what the provenance records
  std::vector<std::string> unjudged;   // with the reason why nothing can be demanded
  std::vector<absl::Status> failures;  // could not be read or run
};

// Recomputes the cases of `options.source`, and writes nothing. Recorded settings win over `options.settings`.
absl::StatusOr<CheckedGoldens> check_goldens(const GoldenOptions& options);

}  // namespace assay
