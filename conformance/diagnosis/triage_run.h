#pragma once

#include "conformance/runs/suite_run.h"
#include "manifests/triage.h"

namespace assay {

// Where the evidence on each test comes from: stored results, a live backend, or the suite alone.
struct EvidenceOptions {
  std::filesystem::path results;
  bool live = false;
  SuiteOptions suite;  // its suites serve in all three cases
};

struct TestEvidence {
  std::string backend;  // its name; empty where unknown
  std::vector<TestRecord> records;
};

// Every test of the suite, with its outcome where there is one. `explain` also asks the reference whether a failing
// test is itself at fault, and a live backend which variant of it passes.
absl::StatusOr<TestEvidence> gather_evidence(const EvidenceOptions& options, bool explain);

struct TriageRunOptions {
  std::filesystem::path manifest;
  EvidenceOptions evidence;
  TriageOptions triage;
  std::filesystem::path out;  // nothing is written if empty
};

// Audits a list, and writes triage.json, summary.md and index.html.
absl::StatusOr<Triage> run_triage(const TriageRunOptions& options);

// "28 dead, 12 stale among 820 entries".
std::string triage_headline(const Triage& triage);

}  // namespace assay
