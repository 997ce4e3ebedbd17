#pragma once

#include "conformance/diagnosis/trial.h"

namespace assay {

// An error of this many times its bound is no matter of rounding, and is not traded for one that might be.
inline constexpr double kPlainError = 8;

inline bool is_slight(const SpecimenTrial& trial) {
  const double excess = trial.judgement.worst_ratio;
  return trial.outcome() == Outcome::kMismatch && excess > 0 && excess < kPlainError;
}

// The smallest form of a failure that the search found.
struct Reduction {
  Outcome outcome() const { return failure.outcome(); }
  const std::string& message() const { return failure.reply.message; }
  // With the operators and types that the failure came with.
  const Specimen& as_found() const { return before_substitutes ? *before_substitutes : specimen; }

  Specimen specimen;  // it holds all its data, its outputs are declared, and its last data set fails
  SpecimenTrial failure;
  int64_t trials = 0;
  bool has_fewest_nodes = false;
  bool was_stopped = false;  // by the budget or an interrupt
  std::optional<Specimen> before_substitutes;
};

struct ReductionSettings {
  BoundSettings bounds;
  double budget_seconds = 100;
  // To find the fault behind a failure, and name it the same way each time: a node whose operator does not matter gives
  // way to a stand-in or to its like, a type to float32, and an error to a wrong value. Otherwise every node is judged
  // first.
  bool is_hunting = false;
  // Asked once no more nodes can go: how long the tensors and attributes may be worked on. A trial that has begun by
  // then is not cut short, which would cost a new worker.
  std::function<double(const Reduction&)> seconds_to_polish;
};

// Cuts a failure down to the fewest nodes and data sets, and the smallest, simplest tensors, that still fail in the
// same way. Empty if the backend does not fail. It writes no file, and the worker stays usable.
std::optional<Reduction> reduce_on_backend(const Specimen& specimen, Worker& worker, const ReductionSettings& settings);

}  // namespace assay
