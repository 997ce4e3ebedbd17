#pragma once

#include <memory>
#include <optional>

#include "conformance/suites/case_layout.h"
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

TestFacts facts_of(const std::string& name, std::string_view group, const ModelOutline& outline);

// A case, read as far as its model and the names of its files. Whatever is broken throws, naming the file.
struct Case {
  static Case open(const CaseFolder& folder);

  // Where the stored values carry the model's names, those decide which is which; else their order does.
  Feeds read_inputs(const DataSet& data) const;
  std::vector<Value> read_outputs(const DataSet& data) const;
  // Throws if the data set lacks an input that the model needs.
  void check_complete(const DataSet& data, const Feeds& feeds) const;
  TestFacts facts() const { return facts_of(folder.name, folder.group, outline); }

  CaseFolder folder;
  CaseSettings settings;
  std::filesystem::path model_path;
  std::shared_ptr<onnx::ModelProto> model;  // null only for an unreadable one that expects an error
  ModelOutline outline;
  std::vector<DataSet> data_sets;
};

}  // namespace assay
