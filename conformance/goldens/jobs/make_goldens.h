#pragma once

#include "conformance/goldens/golden.h"
#include "conformance/goldens/jobs/sources.h"

namespace assay {

enum class GoldenFormat { kOnnx, kNpz, kJson, kC };

struct GoldenOptions {
  SourceOptions source;
  GoldenSettings settings;  // its seed is taken from `source`, and is 0 for a model that is given none
  GoldenFormat format = GoldenFormat::kOnnx;
  std::string c_function = "entry";
  std::filesystem::path out;
  bool force = false;
};

struct WrittenGolden {
  std::filesystem::path folder;
  std::optional<double> judged;  // the least share of output elements with a demand, over its data sets; none for JSON
  std::vector<Note> notes;
};

struct MadeGoldens {
  // What Python's `golden` returns, on one line.
  std::string json() const;

  int64_t cases = 0;
  std::vector<WrittenGolden> written;
  std::vector<std::string> notes;      // of the runs, and of cases that have no values to compute
  std::vector<absl::Status> failures;  // each names a case or file that got no golden
  bool interrupted = false;            // before every golden was written
};

// Writes each golden to a folder of its own under `out`, whole or not at all.
absl::StatusOr<MadeGoldens> make_goldens(const GoldenOptions& options);

}  // namespace assay
