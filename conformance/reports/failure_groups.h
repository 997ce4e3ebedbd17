#pragma once

#include <string>
#include <vector>

#include "conformance/results/results.h"

namespace assay {

// In the order in which every report shows them.
enum class FailureKind { kWrongAnswer, kCrashOrHang, kError, kLacking, kRoundingSized, kBrokenCase };

FailureKind kind_of_failure(const CaseResult& result);

// Failures that are likely to need one fix.
struct FailureGroup {
  std::string title;          // "Dropout at opset 1-7"
  std::string gist;           // of the first case's message
  std::string passes_with;    // flags under which all of them pass
  std::vector<size_t> cases;  // indices into the run's cases, the smallest first
  int64_t broke = 0;          // those that passed in the baseline, which come before the others
};

struct FailureSection {
  FailureKind kind;
  std::string heading;  // "Wrong answers"
  std::string tally;    // "144 cases in 40 groups; 94 pass with --accumulator float16"
  int64_t cases = 0;
  std::vector<FailureGroup> groups;  // those with cases that broke first, and then the largest
};

// A section for each kind of failure that the run has.
struct RankedFailures {
  std::vector<FailureSection> regressions;
  std::vector<FailureSection> listed;  // those that a manifest excuses
};

RankedFailures rank_failures(const Results& results);

}  // namespace assay
