#pragma once

#include "conformance/diagnosis/findings.h"
#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// Judges a backend's values in .pb and .npy files. A file stands for the value whose name its tensor carries, or else
// whose name is the file's, with "_" for each character that a file name cannot hold.
Diff diff_on_dump(const Subject& subject, const std::filesystem::path& folder, const BoundSettings& settings);

}  // namespace assay
