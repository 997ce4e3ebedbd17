#pragma once

#include "conformance/results/results.h"

namespace assay {

// Whatever fails the run is a failure, and a failure that a manifest excuses is skipped.
std::string junit_xml(const Results& results);

}  // namespace assay
