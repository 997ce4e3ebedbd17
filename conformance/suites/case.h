#pragma once

#include <memory>
#include <optional>

#include "conformance/suites/suite.h"
#include "interpreter/model.h"
#include "interpreter/outline.h"
#include "manifests/entries/outcome.h"

namespace assay {

// What a case's data.json says.
struct CaseSettings {
  std::optional<double> rtol;
  std::optional<double> atol;
  bool expect_error = false;
  std::string compare;  // the comparison that the case asks for, if any
};

struct DataSet {
  std::string name;
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> outputs;
  bool has_ramp_inputs = false;  // as ONNX's runner makes them for its `real` cases
};

// A case, read as far as its model and the names of its files. Whatever is broken throws, naming the file.
struct Case {
  static Case open(const CaseFolder& folder);

  Feeds read_inputs(const DataSet& data) const;
  std::vector<Value> read_outputs(const DataSet& data) const;
  TestFacts facts() const;

  CaseFolder folder;
  CaseSettings settings;
  std::filesystem::path model_path;
  std::shared_ptr<onnx::ModelProto> model;  // null only for an unreadable one that expects an error
  ModelOutline outline;
  std::vector<DataSet> data_sets;
};

}  // namespace assay
