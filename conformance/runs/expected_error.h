#pragma once

#include "conformance/backends/worker.h"
#include "conformance/suites/case.h"

namespace assay {

// Runs a case that has `expect_error`. The outcome is kPass only if the backend rejects this very model on each of its
// data sets. Throws only where the backend cannot be started.
Reply run_expecting_error(const Case& test, Worker& worker);

}  // namespace assay
