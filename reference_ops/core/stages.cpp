#include "reference_ops/core/stages.h"

#include "reference_ops/core/registry.h"

namespace assay {
namespace {

class StageRuntime final : public Runtime {
 public:
  StageRuntime(const Node& fused, Precision precision) : fused_(fused), precision_(precision) {}

  Precision precision() const override { return precision_; }
  void note(const NodeSpec&, NoteKind kind, std::string_view message) override {
    if (kind == NoteKind::kDeviation) return fused_.deviation(message);
    open_points_.emplace_back(message);
  }
  std::vector<Value> run(const Subgraph& graph, std::vector<Value> inputs) override {
    return fused_.run(graph, std::move(inputs));
  }
  uint64_t draw_seed() override { return fused_.draw_seed(); }
  int reading(const NodeSpec&, std::string_view point, int count) override {
    open_points_.pop_back();  // the note that came with it, which the fused node makes again
    return fused_.reading(count, point);
  }

  void pass_on_notes() const {
    for (const std::string& point : open_points_) fused_.unspecified(point);
  }

 private:
  const Node& fused_;
  Precision precision_;
  std::vector<std::string> open_points_;
};

}  // namespace

Stage& Stage::with_inputs(const Node& node, std::initializer_list<int> inputs) {
  for (const int i : inputs) operands.push_back({node.has_input(i) ? node.value(i) : Value(), i});
  return *this;
}

Stage& Stage::set(std::string_view name, Attribute value) {
  std::erase_if(attributes, [&](const auto& attribute) { return attribute.first == name; });
  attributes.emplace_back(name, std::move(value));
  return *this;
}

Tensor run_stages(const Node& node, const Stages& stages) {
  Value result;
  for (const Stage& stage : stages) {
    std::vector<Value> values;
    if (result.present()) values.push_back(std::exchange(result, Value()));
    for (const Stage::Operand& operand : stage.operands) values.push_back(operand.value);
    std::vector<Node::Input> inputs;
    inputs.reserve(values.size());
    for (Value& value : values) inputs.push_back({&value, false});
    Value* const outputs[] = {&result};
    const NodeSpec spec{.op = stage.op, .version = stage.version, .attributes = stage.attributes};
    StageRuntime runtime(node, &stage == &stages.back() ? node.precision() : Precision::kDouble);
    Node part(spec, inputs, outputs, runtime);
    Registry::built_in().find(stage.op, stage.version)->kernel(part);
    runtime.pass_on_notes();
  }
  return result.tensor();
}

}  // namespace assay
