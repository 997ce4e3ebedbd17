#pragma once

#include "conformance/goldens/case_folder.h"
#include "conformance/goldens/golden.h"

namespace assay {

struct NamedFile {
  std::string stem;  // "input_0", "bound_1", "intermediates/value_7"
  std::string name;  // in the model
  Value value;
};
using NamedFiles = std::vector<NamedFile>;

// Everything that one data set holds.
NamedFiles stored_values(const Golden& golden);
// A test_data_set_N folder for each golden.
FileSet data_set_files(const std::vector<Golden>& goldens);
// model.onnx, and the data.json that holds its tolerance.
void add_model(const Subject& subject, const std::vector<Golden>& goldens, FileSet& files);

// A case in ONNX's test layout, with a data set for each golden, data.json and provenance.json.
FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings);

}  // namespace assay
