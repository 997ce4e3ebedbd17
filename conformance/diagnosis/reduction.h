#pragma once

#include "conformance/diagnosis/trial.h"

namespace assay {

// An error of this many times its bound is no matter of rounding, and is not traded for one that might be.
inline constexpr double kPlainError = 8;

// The smallest form of a failure that the search found.
struct Reduction {
  Outcome outcome() const { return failure.outcome(); }
  const std::string& message() const { return failure.reply.message; }

  Specimen specimen;  // it holds all its data, its outputs are declared, and its last data set fails
  SpecimenTrial failure;
  int64_t trials = 0;
  bool has_fewest_nodes = false;
  bool was_stopped = false;  // by the budget or an interrupt
};

struct ReductionSettings {
  BoundSettings bounds;
  double budget_seconds = 100;
  // To find the fault behind a failure, and name it the same way each time: a node whose operator does not matter gives
  // way to a stand-in, and an error to a wrong value that fewer nodes give. Otherwise every node is judged first.
  bool is_hunting = false;
  // Asked once no more nodes can go. If it says no, the tensors and attributes are left as they are.
  std::function<bool(const Reduction&)> should_finish;
};

// Cuts a failure down to the fewest nodes and data sets, and the smallest, simplest tensors, that still fail in the
// same way. Empty if the backend does not fail. It writes no file, and the worker stays usable.
std::optional<Reduction> reduce_on_backend(const Specimen& specimen, Worker& worker, const ReductionSettings& settings);

}  // namespace assay
