#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/entries/test_record.h"

namespace assay {

// What a group's claim rests on, from the strongest.
enum class Evidence {
  kVariant,   // TestRecord::cause
  kFeatures,  // no test with all of these operators, types and opsets passes
  kOperator,  // some tests of the operator pass, but it is the one that fails most often
  kMessage,   // nothing is known but a like message
};
std::string_view to_string(Evidence evidence);

struct Cause {
  std::string title;  // "Det with float16"
  Evidence evidence = Evidence::kFeatures;
  Rule features;              // a test has all of them, where a manifest's rule asks for one of each list
  std::vector<size_t> tests;  // indices into the records, ascending
  size_t unlocks = 0;         // those of `tests` that no other cause explains too
  std::string message;        // the commonest among them
};

// Puts each failure in one group, explained by as few operators, types and opsets as the passing tests allow.
// Give it the passes too. The group that would unlock the most tests comes first.
std::vector<Cause> group_failures(const std::vector<TestRecord>& records);

// The first line of a message less its numbers and quoted names: equal for failures that are alike.
std::string message_shape(std::string_view message);

}  // namespace assay
