#pragma once

#include <set>

#include "conformance/diagnosis/failure_cause.h"
#include "conformance/diagnosis/reduction.h"
#include "conformance/results/results.h"

namespace assay {

inline constexpr std::string_view kFindingsFolder = "findings";

// One distinct fault.
struct HuntFinding {
  CaseResult result;  // of its reduced case
  std::string title;
  int nodes = 0;
  size_t data_sets = 1;
  int64_t hits = 1;
  int64_t first_graph = 0;
  bool is_reduced = true;
  bool is_slight = false;  // its error might be rounding, so the first hit with a larger error replaces its case
  Dependence dependence;
  std::set<std::string> other_ops;  // operators that failed alike in any hit, and were replaced by the case's own
};

// What a hunt has seen so far.
struct HuntRecord {
  Results run;  // without cases
  uint64_t seed = 0;
  int64_t graphs = 0;  // that the backend was given
  int64_t passed = 0;
  int64_t judged = 0;  // those, and the ones with wrong outputs
  int64_t refused = 0;
  std::map<std::string, int64_t> refused_operators;
  std::map<std::string, HuntFinding> findings;  // by name

  // The findings as cases, and one more that stands for the graphs that passed.
  Results results() const;
};

// Says which failures count as one fault, so it depends on nothing but the fault: "test_mismatch_maxpool_pad". It has
// the outcome, the operators that matter and, where the backend gave a message, a digest of its cause.
std::string finding_name(const Reduction& reduction);

}  // namespace assay
