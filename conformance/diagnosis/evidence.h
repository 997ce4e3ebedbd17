#pragma once

#include "conformance/runs/suite_run.h"

namespace assay {

// Where the evidence on each test comes from: stored results, a live backend, or the suite alone.
struct EvidenceOptions {
  std::filesystem::path results;
  SuiteOptions suite{.backend = {.backend = ""}};  // its suites serve in all three cases

  bool is_live() const { return !suite.backend.backend.empty(); }
};

struct TestEvidence {
  ManifestOptions reading;  // with the backend and the provider that ran
  std::vector<TestRecord> records;
  bool is_of_hunt = false;  // the tests are findings, each a bug of its own
};

// Every test of the suite, with its outcome where there is one. It also asks the reference whether a failing
// test is itself at fault, and a live backend which variant of it passes.
absl::StatusOr<TestEvidence> gather_evidence(const EvidenceOptions& options);

}  // namespace assay
