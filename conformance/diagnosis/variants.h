#pragma once

#include "conformance/backends/worker.h"
#include "conformance/suites/suite.h"

namespace assay {

// Tries variants of a case that the backend fails, and names what the first one that passes has changed.
// Empty if none passes.
std::string cause_by_variant(const CaseFolder& folder, Worker& worker);

}  // namespace assay
