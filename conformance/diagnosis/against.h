#pragma once

#include "conformance/diagnosis/backend_diff.h"

namespace assay {

// Runs a model and another form of it on our interpreter, and judges the first one's nodes on the other one's values.
// `other` is a model file or a case.
Diff diff_against(const Subject& subject, const std::vector<NamedFeeds>& sets, const std::filesystem::path& other,
                  const BoundSettings& settings);

}  // namespace assay
