#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "conformance/results/results.h"

namespace assay {

// Tells which of a failing case's operators the rest of the run points to.
class BlamedOperators {
 public:
  explicit BlamedOperators(const std::vector<CaseResult>& cases);

  // One that fails in the same way by itself, or else those that pass least often.
  std::vector<std::string> of(const CaseResult& failure) const;

 private:
  struct Tally {
    int64_t passes = 0;
    std::map<Outcome, int64_t> failures;
    std::set<std::pair<Outcome, std::vector<std::string>>> lone_failures;  // with the types of each
  };

  bool fails_alone(const std::string& op, const CaseResult& failure) const;
  double failing_share(const std::string& op, Outcome outcome) const;

  std::map<std::string, Tally> tallies_;
  bool knows_passes_ = false;
};

}  // namespace assay
