#pragma once

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/diagnosis/evidence.h"

namespace assay::cli {

// Call `settle_evidence_flags` once they are parsed.
inline void add_evidence_flags(Flags& flags, EvidenceOptions& evidence) {
  flags.option("--results", evidence.results, "RESULTS",
               "Use these stored results instead of running a backend: results.json, or any format that `assay "
               "classify` reads.");
  add_backend_flags(flags, evidence.suite.backend);
  flags.option("--suite", evidence.suite.suites, "SUITE",
               "The suite that the list is for; the official suite by default.");
  flags.option("--filter", evidence.suite.filters, "GLOB", "With --backend, run only the cases whose names match.");
  add_jobs_flag(flags, evidence.suite.jobs);
  add_compare_flags(flags, evidence.suite.compare);
}

inline void settle_evidence_flags(EvidenceOptions& evidence) {
  require(!evidence.is_live() || evidence.results.empty(), "give either --results or --backend, not both");
  require(evidence.is_live() || evidence.suite.backend.settings.empty(), "--backend-option needs --backend");
  const CompareOptions& compare = evidence.suite.compare;
  const bool compares =
      !compare.rule.empty() || compare.rtol || compare.atol || compare.accumulator != CompareOptions().accumulator;
  require(evidence.is_live() || !compares,
          "--compare, --accumulator and the tolerance flags need --backend: stored results cannot be compared again");
  require(evidence.is_live() || evidence.suite.filters.empty(), "--filter needs --backend");
  if (evidence.is_live()) catch_interrupts();
}

}  // namespace assay::cli
