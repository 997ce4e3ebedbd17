#pragma once

#include "conformance/backends/worker.h"
#include "conformance/results/results.h"
#include "conformance/suites/case.h"

namespace assay {

// What the user asks of the comparison. A manifest's tolerance wins over these, and they over the case's own.
struct CompareOptions {
  std::string rule;  // onnx, ulp, rms or bound; empty: what the case asks for, else onnx
  std::string accumulator = "float32";
  std::optional<double> rtol;
  std::optional<double> atol;
  double max_ulp = Tolerance().max_ulp;
  double rms_epsilons = Tolerance().rms_epsilons;
};

Tolerance choose_tolerance(const CompareOptions& options, const CaseSettings& settings, const TestPlan& plan);

// Runs every data set of a case on a backend, and gives its outcome, not yet judged.
// Throws only where the backend cannot be started.
CaseResult run_case(const CaseFolder& folder, Worker& worker, const Classifier& classifier,
                    const CompareOptions& options);

}  // namespace assay
