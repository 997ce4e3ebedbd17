#pragma once

#include "conformance/diagnosis/backend_diff.h"

namespace assay {

struct DiffOptions {
  SubjectOptions subject;
  // One of these three.
  BackendOptions backend;
  std::filesystem::path dump;     // a folder of tensors
  std::filesystem::path against;  // another form of the model
  BoundSettings bounds;
  std::filesystem::path out;
};

// Judges each node, and writes diff.json and index.html.
absl::StatusOr<Diff> run_diff(const DiffOptions& options);

}  // namespace assay
