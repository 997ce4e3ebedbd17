#pragma once

#include <optional>
#include <string>

#include "manifests/entries/outcome.h"

namespace assay {

// A test of the suite, and whatever a run has shown of it.
struct TestRecord {
  TestFacts facts;
  std::optional<Outcome> outcome;  // empty where there are no results
  std::string message;

  // Under which a rounding-sized mismatch would pass.
  std::optional<double> needed_rtol;
  std::optional<double> needed_atol;

  std::string bad_test;         // why the test itself is at fault: "its outputs are random"
  std::string cause;            // what a passing variant has shown: "needs constant shape inputs"
  bool may_be_refusal = false;  // ONNX's runner reports one kind of refusal as a pass

  bool passed() const { return outcome == Outcome::kPass; }
  bool failed() const { return outcome && is_failure(*outcome); }
};

}  // namespace assay
