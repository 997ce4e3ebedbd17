#pragma once

#include <vector>

#include "manifests/audit/causes.h"

namespace assay {

// The causes that tests' operators, types and opsets show, in no order and without their messages.
std::vector<Cause> causes_by_features(const std::vector<TestRecord>& records);

}  // namespace assay
