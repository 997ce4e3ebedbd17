#pragma once

#include "conformance/subjects/subject.h"

namespace assay {

struct ModelRunOptions {
  SubjectOptions subject;
  LoadOptions load;
  RunOptions run;
  int repeat = 1;
  std::filesystem::path out;  // nothing is written if empty
};

struct ModelRun {
  std::vector<std::string> names;  // of the outputs
  RunResult result;
  std::vector<double> seconds;  // of each repeat
};

// Runs a model in this process, and writes output_K.pb and run.json.
absl::StatusOr<ModelRun> run_model(const ModelRunOptions& options);

}  // namespace assay
