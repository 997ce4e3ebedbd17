#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/goldens/golden.h"

// Goldens for a case in its own folder, among files that the user wrote.
namespace assay {

// The files of the goldens, in the folders that the case's own data sets have.
FileSet files_in_data_sets(const Case& test, const std::vector<Golden>& goldens);

// Adds or replaces outputs, bounds and provenance. The model and the inputs stay as they are, and so does a data.json
// of the user's. An output that the user stored must be the one that we compute.
void refresh_case(const Case& test, const Subject& subject, const std::vector<Golden>& goldens,
                  const GoldenSettings& settings);

// Replaces a filled JSON case file that has been edited. The new one is made from it, so the edits are kept.
void refresh_json_cases(const std::filesystem::path& folder, const FileSet& files);

}  // namespace assay
