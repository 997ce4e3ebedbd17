#pragma once

#include "conformance/diagnosis/evidence.h"
#include "manifests/triage/triage.h"

namespace assay {

struct TriageRunOptions {
  std::filesystem::path manifest;
  EvidenceOptions evidence;
  TriageOptions triage;
  std::filesystem::path out;
};

// Audits a list, and writes triage.json, summary.md and index.html.
absl::StatusOr<Triage> run_triage(const TriageRunOptions& options);

// "28 dead, 12 stale among 820 entries".
std::string triage_headline(const Triage& triage);

}  // namespace assay
