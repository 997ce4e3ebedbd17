#pragma once

#include <filesystem>
#include <optional>

#include "absl/time/time.h"
#include "conformance/backends/worker.h"
#include "conformance/suites/suite.h"

// What has changed since a run started, and so makes its results unfit to resume. It goes by the time at which a file's
// status last changed, which no copy preserves, so a run that is never resumed pays nothing for it.
namespace assay {

// Whether a file of the case was written, added or removed, or its path has come to lead elsewhere.
bool case_changed_since(const CaseFolder& folder, absl::Time start);

// A program, library or Python module of the backend that changed between the two times.
std::optional<std::filesystem::path> changed_backend_file(const BackendOptions& backend, absl::Time start,
                                                          absl::Time end);

}  // namespace assay
