#pragma once

#include "conformance/goldens/json_cases/case_file.h"
#include "conformance/subjects/subject.h"

namespace assay {

// A one-node model as a case file with a case for each set of inputs, and outputs that are not filled in yet.
JsonCaseFile json_cases_from_model(const std::vector<Subject>& data_sets);

}  // namespace assay
