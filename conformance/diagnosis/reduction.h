#pragma once

#include "conformance/backends/worker.h"
#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

struct ReductionSettings {
  BoundSettings bounds;
  double budget_seconds = 100;
};

// The smallest form of a failure that the search found.
struct Reduction {
  int node_count() const;

  Subject subject;  // it holds all its data, and its outputs are declared
  Outcome outcome = Outcome::kPass;
  std::string message;
  int64_t trials = 0;
  bool was_stopped = false;  // by the budget or an interrupt
};

// Cuts a failure down to the fewest nodes and the smallest, simplest tensors that still fail in the same way. Empty if
// the backend does not fail. It writes no file, and the worker stays usable.
std::optional<Reduction> reduce_on_backend(const Subject& subject, Worker& worker, const ReductionSettings& settings);

}  // namespace assay
