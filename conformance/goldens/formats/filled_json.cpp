#include "conformance/goldens/formats/filled_json.h"

#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>

#include "conformance/goldens/json_cases/json_case.h"
#include "conformance/goldens/provenance.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Indented, but with each list of plain values on one line.
void print(const OrderedJson& json, const std::string& margin, std::string& out) {
  const auto is_nested = [](const OrderedJson& item) { return item.is_structured(); };
  if (!json.is_structured() || json.empty() || (json.is_array() && std::none_of(json.begin(), json.end(), is_nested))) {
    out += json.dump();
    return;
  }
  const std::string inner = margin + "  ";
  out += json.is_array() ? '[' : '{';
  for (auto item = json.begin(); item != json.end(); ++item) {
    out +=
        text(item == json.begin() ? "\n" : ",\n", inner, json.is_array() ? "" : OrderedJson(item.key()).dump() + ": ");
    print(*item, inner, out);
  }
  out += text("\n", margin, json.is_array() ? "]" : "}");
}

std::string printed(const OrderedJson& json) {
  std::string out;
  print(json, "", out);
  return out + "\n";
}

void fill_output(const StatedOutput& output, const Golden& golden, size_t k, OrderedJson& json) {
  const Tensor tensor = output.restate(golden.outputs[k].second);
  json.update(spell_tensor(tensor));
  json.erase("unrounded");
  if (!golden.unrounded.empty() && is_floating(tensor.type()))
    json["unrounded"] = spell_data(golden.unrounded[k].second.tensor());
  if (!is_numeric(tensor.type())) return;

  // The format has one tolerance an output, so it must give way as a whole where ONNX leaves an element open.
  const auto is_infinite = [](double allowed) { return std::isinf(allowed); };
  const bool is_open = golden.is_unspecified() && std::ranges::any_of(golden.element_tolerance(k), is_infinite);
  if (!output.tolerance) {
    const Tolerance tolerance = golden.plain_tolerance(k);
    json["tolerance"] = is_open ? DBL_MAX : tolerance.atol;
    json["relTolerance"] = tolerance.rtol;
  }
  if (!output.allow_nan && std::ranges::any_of(widen<double>(tensor), [](double value) { return std::isnan(value); }))
    json["allowNaN"] = true;
}

Golden fill_case(const JsonCaseFile& file, int index, const GoldenSettings& settings, OrderedJson& json) {
  const JsonCase test = JsonCase::read(file, index);
  Golden golden = test.compute(settings);
  OrderedJson filled = json;
  for (const auto& [key, tensor] : test.inputs) filled["inputs"][key]["data"] = spell_data(tensor);
  for (size_t k = 0; k < test.outputs.size(); ++k)
    fill_output(test.outputs[k], golden, k, filled["outputs"][test.outputs[k].key]);
  filled.erase("unjudged");
  if (demand_on_elements(golden.bounds).judged() == 0) filled["unjudged"] = true;
  json = std::move(filled);
  return golden;
}

}  // namespace

FileSet filled_json_files(const JsonCaseFile& file, const GoldenSettings& settings,
                          std::vector<absl::Status>& failures) {
  OrderedJson content = *file.content;
  std::vector<Golden> records;
  const std::vector<std::string> names = file.case_names();
  for (int i = 0; i < std::ssize(names); ++i) {
    absl::StatusOr<Golden> record = guarded([&] { return fill_case(file, i, settings, content["cases"][i]); });
    settings.throw_if_interrupted();
    if (!record.ok()) {
      failures.emplace_back(record.status().code(),
                            text(file.path.native(), ": case '", names[i], "': ", record.status().message()));
      continue;
    }
    for (Note& note : record->notes)
      note.node = text("case '", names[i], "'", note.node.empty() ? "" : ": ", note.node);
    records.push_back(*std::move(record));
  }
  if (records.empty()) return {};

  OrderedJson manifest = *file.manifest;
  const std::string name = file.operator_name();
  manifest["domain"] = name.substr(0, name.rfind('.'));
  manifest["name"] = name.substr(name.rfind('.') + 1);
  manifest["sinceVersion"] = file.opset;
  FileSet files = at_place(file.path.native(), [&] {
    return FileSet{{"test.json", printed(content)}, {"manifest.json", printed(manifest)}};
  });
  add_provenance(records, settings, files);
  return files;
}

}  // namespace assay
