#pragma once

#include <string>

#include "manifests/entries/test_record.h"

namespace assay {

// What a list says of a failure.
struct FailureReason {
  std::string text;  // one short line, which keeps the operator's name if the message has it
  std::string key;   // equal for failures that differ only in their operator, types, names and numbers
};

FailureReason reason_for(const TestRecord& record);

}  // namespace assay
