#pragma once

#include "conformance/diagnosis/trial.h"

namespace assay {

// Equal for failures that are alike. For a mismatch it is what is wrong: "type", "shape", "NaN or infinity" or
// "values". For another failure it is the backend's message, less its numbers and the names that the model chose.
std::string failure_cause(const Specimen& specimen, const SpecimenTrial& trial);

// The same with the operators' names left out, for failures of different operators.
std::string cause_for_any_operator(const Specimen& specimen, const SpecimenTrial& trial);

// The last clause of a cause. What comes before it tells where a backend met the fault, which may vary for one fault.
std::string_view root_of(std::string_view cause);

// What a failure depends on. A member is empty where that could not be told.
struct Dependence {
  // It goes when the backend's optimizer is switched off, or else as below.
  std::optional<bool> needs_optimizer() const { return goes_unoptimized ? goes_unoptimized : needs_fusion; }

  std::optional<bool> needs_fusion;  // it goes when the values between the nodes become outputs
  std::optional<bool> goes_unoptimized;
  bool is_intermittent = false;  // it also goes with no change at all, in a new process
};

// Finds that out. Where the backend's optimizer has a switch, it keeps a second worker that has it off.
class DependenceProbe {
 public:
  DependenceProbe(Worker& worker, const BoundSettings& settings) : worker_(worker), settings_(settings) {}

  Dependence of(const Specimen& specimen, Outcome failure);

 private:
  Worker& worker_;
  BoundSettings settings_;
  std::optional<Worker> unoptimized_;
};

}  // namespace assay
