#include "conformance/goldens/json_cases/json_case.h"

#include <nlohmann/json.hpp>

#include "conformance/goldens/json_cases/case_model.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// The output's setting, else the case's.
const OrderedJson* setting(const OrderedJson& output, const OrderedJson& test, const std::string& key) {
  const OrderedJson* own = find_member(output, key);
  return own != nullptr ? own : find_member(test, key);
}

StatedOutput read_output(const std::string& key, const OrderedJson& spec, const OrderedJson& test,
                         const OrderedJson& root) {
  StatedOutput output{key};
  if (const OrderedJson* type = find_member(spec, "dtype"))
    output.type = at_place("dtype", [&] { return read_element_type(*type); });
  if (const OrderedJson* shape = find_member(spec, "shape"))
    output.shape = at_place("shape", [&] { return read_shape(*shape); });
  if (find_member(spec, "data") != nullptr) output.stored = read_tensor(spec, root);
  if (output.stored && is_unpublished_fill(spec)) output.stored.reset();

  const auto read_tolerance = [&](const std::string& name, double Tolerance::* field) {
    const OrderedJson* given = setting(spec, test, name);
    if (given == nullptr) return;
    if (!output.tolerance) output.tolerance = Tolerance{.rtol = 0, .atol = 0};
    (*output.tolerance).*field = at_place(name, [&] { return read_real(*given); });
    require((*output.tolerance).*field >= 0, name, ": it must be 0 or more");
  };
  read_tolerance("tolerance", &Tolerance::atol);
  read_tolerance("relTolerance", &Tolerance::rtol);
  if (const OrderedJson* allow = setting(spec, test, "allowNaN")) {
    output.allow_nan =
        at_place("allowNaN", [&] { return element<uint64_t>(read_elements(*allow, ElementType::kBool)) != 0; });
  }
  return output;
}

}  // namespace

Tensor StatedOutput::restate(const Value& result) const {
  return at_place(text("outputs.", key), [&] {
    if (result.kind() != ValueKind::kTensor) unsupported("a JSON case holds only tensors, not ", result);
    const Tensor& tensor = result.tensor();
    const Shape& stated = shape.value_or(tensor.shape());
    require(stated == tensor.shape(), "its shape is given as ", stated, ", but the operator gives ", tensor.shape());
    if (!type || type == tensor.type()) return tensor;
    require(is_integer(*type) && (tensor.type() == ElementType::kInt64 || tensor.type() == ElementType::kBool),
            "its dtype is given as ", *type, ", but the operator gives ", tensor.type());
    for (const int64_t value : widen<int64_t>(tensor)) {
      require(value < 0 ? value >= lowest_integer(*type) : static_cast<uint64_t>(value) <= largest_integer(*type),
              "the result ", value, " does not fit ", *type);
    }
    return converted(tensor, *type);
  });
}

JsonCase JsonCase::read(const JsonCaseFile& file, int index) {
  const OrderedJson& root = *file.content;
  const OrderedJson& json = root.at("cases").at(index);
  JsonCase test;
  if (const OrderedJson* inputs = find_member(json, "inputs")) {
    require(inputs->is_object(), "'inputs' must be an object");
    for (const auto& input : inputs->items()) {
      at_place(text("inputs.", input.key()), [&] {
        test.inputs.emplace_back(input.key(), read_tensor(input.value(), root));
        test.has_own_fill |= is_unpublished_fill(input.value());
      });
    }
  }
  const OrderedJson& outputs = member(json, "outputs");
  require(outputs.is_object() && !outputs.empty(), "'outputs' must be an object with one output or more");
  for (const auto& output : outputs.items()) {
    at_place(text("outputs.", output.key()),
             [&] { test.outputs.push_back(read_output(output.key(), output.value(), json, root)); });
  }
  build_model(file, json, test);
  return test;
}

Golden JsonCase::compute(const GoldenSettings& settings) const {
  Golden golden = compute_golden(subject, settings);
  std::vector<Value> results;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].restate(results.emplace_back(golden.outputs[i].second));
  declare_outputs(*subject.model, results);
  if (has_own_fill) {
    golden.notes.push_back(
        {NoteKind::kDeviation, "", "fillFloat32 has no published formula, so these inputs are onnx-assay's own"});
  }
  return golden;
}

}  // namespace assay
