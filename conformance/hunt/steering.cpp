#include "conformance/hunt/steering.h"

#include <onnx/defs/schema.h>

#include "absl/hash/hash.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

using Feature = uint64_t;
using Features = std::vector<Feature>;

// What many operators share is blamed more slowly.
constexpr double kSharedBlame = 0.25;
// An integer attribute beyond this is a size or a count, of which no value is special.
constexpr int64_t kLargestMode = 32;

template <class... Parts>
Feature feature(const Parts&... parts) {
  return absl::HashOf(parts...);
}

enum Kind { kSymbolic, kOpset, kType, kOperator, kVersionAndType, kSignature, kAttribute, kRank, kEmpty, kNonfinite };

Features of_operator(const onnx::OpSchema& schema, ElementType type) {
  return {feature(kType, type), feature(kOperator, schema.Name()), feature(kVersionAndType, &schema, type)};
}

Features of_node(const onnx::NodeProto& node, const std::vector<Value>& inputs, const std::vector<Value>& outputs) {
  const std::string& op = node.op_type();
  Features features;
  Feature signature = feature(kSignature, op);
  for (const auto* values : {&inputs, &outputs}) {
    for (size_t i = 0; i < values->size(); ++i) {
      const Value& value = (*values)[i];
      const bool is_input = values == &inputs;
      signature = feature(signature, is_input, value.kind(), value.element_type());
      if (value.kind() != ValueKind::kTensor) continue;
      features.push_back(feature(kRank, op, is_input, i, value.tensor().rank()));
      if (value.tensor().size() == 0) features.push_back(feature(kEmpty, op));
      if (has_nonfinite(value)) features.push_back(feature(kNonfinite, op));
    }
  }
  features.push_back(signature);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    features.push_back(
        feature(kAttribute, op, attribute.name(), attribute.s(), std::clamp<int64_t>(attribute.i(), -1, kLargestMode)));
  }
  return features;
}

std::vector<Value> values_of(const google::protobuf::RepeatedPtrField<std::string>& names, const Feeds& values) {
  std::vector<Value> found;
  for (const std::string& name : names) found.push_back(name.empty() ? Value() : values.at(name));
  return found;
}

}  // namespace

void Steering::learn(const Specimen& specimen, bool has_passed) {
  const absl::StatusOr<ReferenceRun> reference = guarded([&] { return ReferenceRun(Specimen{specimen.subject}); });
  if (!reference.ok()) return;
  const Opsets opsets = opsets_of(*specimen.subject.model);
  Features shared = {feature(kOpset, specimen.subject.outline.opset)};
  if (specimen.is_symbolic()) shared.push_back(feature(kSymbolic));
  Features own;
  for (const onnx::NodeProto& node : specimen.subject.model->graph().node()) {
    const auto opset = opsets.find(canonical_domain(node.domain()));
    const onnx::OpSchema* schema =
        opset == opsets.end() ? nullptr : find_schema(opset->first, node.op_type(), opset->second);
    if (schema == nullptr || node.output().empty()) continue;
    const std::vector<Value> inputs = values_of(node.input(), reference->values.back());
    const std::vector<Value> outputs = values_of(node.output(), reference->values.back());
    const Features general = of_operator(*schema, (inputs.empty() ? outputs : inputs).front().element_type());
    shared.insert(shared.end(), general.begin(), general.end() - 1);
    own.push_back(general.back());
    std::ranges::copy(of_node(node, inputs, outputs), std::back_inserter(own));
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [features, blame] : {std::pair(&shared, kSharedBlame), {&own, 1.0}}) {
    for (const Feature one : *features) {
      Tally& tally = tallies_[one];
      (has_passed ? tally.passes : tally.failures) += has_passed ? 1 : blame;
    }
  }
}

// With no pass, trust is 1/5 after one failure and 1/37 after three. With as many passes as failures it stays near 1/3.
bool Steering::trusts(const Features& features, double caution) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(features, [&](Feature one) {
    const auto found = tallies_.find(one);
    if (found == tallies_.end()) return true;
    const auto [passes, failures] = found->second;
    return (passes + 0.5) / (passes + 0.5 + 2 * failures * failures / (passes + 1)) >= caution;
  });
}

GraphFilter Steering::filter(double caution) const {
  GraphFilter filter;
  filter.allows_operator = [this, caution](const onnx::OpSchema& schema, const std::string& type) {
    return trusts(of_operator(schema, parse_schema_type(type).second), caution);
  };
  filter.allows_node = [this, caution](const ProposedNode& node) {
    return trusts(of_node(node.proto, node.inputs, node.outputs), caution);
  };
  filter.allows_opset = [this, caution](int opset) { return trusts({feature(kOpset, opset)}, caution); };
  filter.allows_symbolic_dimensions = trusts({feature(kSymbolic)}, caution);
  return filter;
}

}  // namespace assay
