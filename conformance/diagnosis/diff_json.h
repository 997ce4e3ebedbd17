#pragma once

#include "conformance/diagnosis/findings.h"
#include "conformance/subjects/subject.h"

namespace assay {

// The text of diff.json.
std::string diff_json(const Diff& diff, const Subject& subject);

}  // namespace assay
