#pragma once

#include <vector>

#include "reference_ops/base/value.h"

namespace assay {

// Whether only floating values differ, and each by no more than a chain of roundings might give. It orders a report,
// and never decides a verdict.
bool differs_by_rounding(const std::vector<Value>& got, const std::vector<Value>& want);

}  // namespace assay
