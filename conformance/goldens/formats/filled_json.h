#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/goldens/golden.h"
#include "conformance/goldens/json_cases/case_file.h"

namespace assay {

// test.json with its inputs spelled out and its outputs filled in, a manifest that names the operator, and provenance.
// A case that fails stays as it was, and adds to `failures`. Empty if every case fails.
FileSet filled_json_files(const JsonCaseFile& file, const GoldenSettings& settings,
                          std::vector<absl::Status>& failures);

}  // namespace assay
