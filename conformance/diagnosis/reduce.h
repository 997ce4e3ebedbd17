#pragma once

#include "conformance/backends/worker.h"
#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

struct ReduceOptions {
  SubjectOptions subject;
  BackendOptions backend;
  BoundSettings bounds;
  double budget_seconds = 100;
  bool force = false;
  std::filesystem::path out;  // becomes the case's folder
};

struct Reduced {
  Outcome outcome = Outcome::kPass;
  std::string message;
  int nodes = 0;
  int64_t input_elements = 0;  // initializers included
  int64_t trials = 0;
  bool was_stopped = false;  // by the budget or an interrupt
};

// Cuts a failure down to the fewest nodes and the smallest, simplest tensors that still fail in the same way, and
// writes them as a case with our golden. It is an error if the backend does not fail.
absl::StatusOr<Reduced> reduce_failure(const ReduceOptions& options);

}  // namespace assay
