#pragma once

#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/triage/failure_reason.h"

namespace assay {

// Rules for the types, opsets and operators with which the backend never gives an answer, in the order of the list.
// Each expects only its usual outcome. `reasons` has an item for each record.
std::vector<Entry> first_rules(const std::vector<TestRecord>& records, const std::vector<FailureReason>& reasons);

// How many of operators, types and opsets the rule names.
inline int parts_of(const Rule& rule) { return !rule.ops.empty() + !rule.types.empty() + !rule.opsets.empty(); }

// A refusal or an error: the failures for which a rule can stand.
inline bool was_rejected(const TestRecord& record) {
  return record.outcome == Outcome::kRefused || record.outcome == Outcome::kError;
}

}  // namespace assay
