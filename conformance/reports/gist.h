#pragma once

#include <string>

#include "conformance/results/results.h"

namespace assay {

// What a failure's message comes down to.
struct Gist {
  std::string text;   // for one line of a report: "got 3, expected 4 (2 of 8 elements differ)"
  std::string cause;  // equal for the failures of one operator that are alike
  // Equal for failures of any operators that are alike. Empty where the message is too general to tell.
  std::string shared_cause;
};

Gist gist_of(const CaseResult& result);

}  // namespace assay
