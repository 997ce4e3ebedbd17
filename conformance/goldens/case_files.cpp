#include "conformance/goldens/case_files.h"

#include <onnx/onnx_pb.h>

#include "conformance/comparison/stored_bounds.h"
#include "conformance/goldens/kept_bounds.h"
#include "conformance/goldens/provenance.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"

namespace assay {
namespace {

void add_values(const NamedValues& values, const std::string& prefix, NamedFiles& files) {
  for (size_t i = 0; i < values.size(); ++i) files.push_back({text(prefix, i), values[i].first, values[i].second});
}

}  // namespace

NamedFiles stored_values(const Golden& golden) {
  NamedFiles files;
  add_values(golden.inputs, "input_", files);
  add_values(golden.outputs, "output_", files);
  add_values(golden.unrounded, "unrounded_", files);
  add_values(golden.intermediates, "intermediates/value_", files);
  for (size_t i = 0; i < golden.outputs.size(); ++i) {
    const BoundedOutput& bound = golden.bounds.outputs()[i];
    const bool has_numbers =
        bound.exact.kind() == ValueKind::kTensor && bound.exact.element_type() != ElementType::kString;
    if (has_numbers && bound.allowance.kind != Allowance::Kind::kExact)
      files.push_back({text("bound_", i), golden.outputs[i].first, golden.element_tolerance(i)});
  }
  return files;
}

FileSet data_set_files(const std::vector<Golden>& goldens) {
  FileSet files;
  for (size_t set = 0; set < goldens.size(); ++set) {
    for (const auto& [stem, name, value] : stored_values(goldens[set]))
      files[text("test_data_set_", set, "/", stem, ".pb")] = value_or_throw(serialize_value(value, name));
    if (const std::optional<Value> packed = pack_bounds(goldens[set].bounds))
      files[text("test_data_set_", set, "/", kKeptBoundsFile)] = value_or_throw(serialize_value(*packed, ""));
  }
  return files;
}

void add_model(const Subject& subject, const std::vector<Golden>& goldens, FileSet& files) {
  require(subject.model->SerializeToString(&files["model.onnx"]), "the model does not fit the 2 GiB of an ONNX file");
  Json data = {{"rtol", 0.0}, {"atol", 0.0}, {"compare", "bound"}};
  for (const Golden& golden : goldens) {
    const Tolerance tolerance = golden.plain_tolerance();
    data["rtol"] = std::max(data["rtol"].get<double>(), tolerance.rtol);
    data["atol"] = std::max(data["atol"].get<double>(), tolerance.atol);
  }
  files["data.json"] = to_text(data);
}

FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings) {
  FileSet files = data_set_files(goldens);
  add_model(subject, goldens, files);
  add_provenance(goldens, settings, files);
  return files;
}

}  // namespace assay
