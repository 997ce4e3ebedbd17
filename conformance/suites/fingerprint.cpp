#include "conformance/suites/fingerprint.h"

#include <onnx/onnx_pb.h>

#include <bit>
#include <set>

#include "conformance/comparison/compare.h"
#include "conformance/suites/case.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/value_files.h"
#include "support/digest.h"
#include "support/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Drops the labels from a model, and numbers its inner values: ONNX derives their names from the case's.
class PlainModel {
 public:
  PlainModel(onnx::ModelProto& model, fs::path folder) : folder_(std::move(folder)) {
    model.clear_producer_name();
    model.clear_producer_version();
    model.clear_doc_string();
    for (const auto* values : {&model.graph().input(), &model.graph().output()}) {
      for (const auto& value : *values) names_[value.name()] = "=" + value.name();
    }
    simplify(*model.mutable_graph());
    digest = sha256(model.SerializeAsString());
  }

  std::string digest;

 private:
  void number(std::string& name) {
    if (!name.empty()) name = names_.try_emplace(name, text(names_.size())).first->second;
  }

  // Its values, wherever and however they are stored, stand as a digest.
  void simplify(onnx::TensorProto& tensor) const {
    onnx::TensorProto plain;
    if (!guarded([&] { tensor_to_proto(tensor_from_proto(tensor, {.folder = folder_}), plain); }).ok()) return;
    tensor.Clear();
    tensor.set_raw_data(sha256(plain.SerializeAsString()));
  }

  void simplify(onnx::GraphProto& graph) {
    graph.clear_name();
    graph.clear_doc_string();
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (auto& value : *values) number(*value.mutable_name());
    }
    for (auto& sparse : *graph.mutable_sparse_initializer()) number(*sparse.mutable_values()->mutable_name());
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      std::string name = tensor.name();
      number(name);
      simplify(tensor);
      tensor.set_name(name);
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      node.clear_name();
      node.clear_doc_string();
      if (node.domain().empty()) node.clear_domain();
      for (std::string& name : *node.mutable_input()) number(name);
      for (std::string& name : *node.mutable_output()) number(name);
      auto& attributes = *node.mutable_attribute();
      std::sort(attributes.pointer_begin(), attributes.pointer_end(),
                [](const auto* a, const auto* b) { return a->name() < b->name(); });
      for (onnx::AttributeProto& attribute : attributes) {
        if (attribute.has_t()) simplify(*attribute.mutable_t());
        if (attribute.has_g()) simplify(*attribute.mutable_g());
      }
    }
  }

  fs::path folder_;
  std::map<std::string, std::string> names_;
};

std::string file_digest(const fs::path& file) { return sha256(read_file(file).value_or("")); }

std::string value_digest(const Value& value) { return sha256(value_or_throw(serialize_value(value))); }

std::string inputs_digest(const Case& test, const DataSet& data) {
  if (data.has_ramp_inputs) return "";
  const Feeds feeds = test.read_inputs(data);
  std::string digests;
  for (const ValueInfo& input : test.outline.inputs) {
    if (const auto fed = feeds.find(input.name); fed != feeds.end()) digests += value_digest(fed->second);
  }
  return digests;
}

std::string outputs_digest(const Case& test, const DataSet& data) {
  std::string digests;
  for (const Value& output : test.read_outputs(data)) digests += value_digest(output);
  return digests;
}

// Of the values, or else of the files.
std::string stored_digest(const absl::StatusOr<std::string>& values, const std::vector<fs::path>& files,
                          const DataSet& data) {
  if (values.ok()) return sha256(*values);
  std::string digests = file_digest(data.archive);
  for (const fs::path& file : files) digests += file_digest(file);
  return sha256(digests);
}

Fingerprint of_readable(const Case& test) {
  Fingerprint print{test.facts()};
  print.model =
      test.model ? PlainModel(*test.model, test.model_path.parent_path()).digest : file_digest(test.model_path);
  for (const DataSet& data : test.data_sets) {
    print.inputs += stored_digest(guarded([&] { return inputs_digest(test, data); }), data.inputs, data);
    print.outputs += stored_digest(guarded([&] { return outputs_digest(test, data); }), data.outputs, data);
  }
  const CaseSettings& settings = test.settings;
  print.tolerance = text(std::bit_cast<uint64_t>(settings.rtol.value_or(Tolerance().rtol)), " ",
                         std::bit_cast<uint64_t>(settings.atol.value_or(Tolerance().atol)), " ",
                         settings.expect_error ? "error " : "", settings.compare);
  return print;
}

Fingerprint of_broken(const CaseFolder& folder) {
  Fingerprint print{{folder.name, folder.group}};
  if (!fs::is_directory(folder.path)) return print;
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path)) {
    if (entry.is_regular_file()) files.insert(entry);
  }
  for (const fs::path& file : files) {
    const std::string name = file.filename();
    std::string& part = name.starts_with("input_")    ? print.inputs
                        : name.starts_with("output_") ? print.outputs
                        : name == "data.json"         ? print.tolerance
                                                      : print.model;
    part += file_digest(file);
  }
  return print;
}

}  // namespace

Fingerprint fingerprint_of(const CaseFolder& folder) {
  const auto print = guarded([&] { return of_readable(Case::open(folder)); });
  return print.ok() ? *print : of_broken(folder);
}

}  // namespace assay
