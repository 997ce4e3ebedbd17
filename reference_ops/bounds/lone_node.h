#pragma once

#include "reference_ops/bounds/readings.h"
#include "reference_ops/core/registry.h"

namespace assay {

// The name under which its kernel and its rule are registered.
inline std::string qualified_op(const NodeSpec& spec) {
  return spec.domain.empty() ? spec.op : text(spec.domain, ".", spec.op);
}

inline const Kernel& kernel_of(const NodeSpec& spec) {
  const Registry::Entry* entry = Registry::built_in().find(qualified_op(spec), spec.version);
  if (entry == nullptr) unsupported("operator ", spec.op, " has no kernel");
  return entry->kernel;
}

// One node, run by itself in double precision.
class LoneNode final : public Runtime {
 public:
  LoneNode(const NodeSpec& spec, const Kernel& kernel, std::vector<Value> inputs, const std::vector<bool>& wanted,
           Readings chosen = {})
      : inputs_(std::move(inputs)), outputs_(wanted.size()), chosen_(std::move(chosen)) {
    for (Value& input : inputs_) input_links_.push_back({&input, false});
    for (size_t i = 0; i < wanted.size(); ++i) output_links_.push_back(wanted[i] ? &outputs_[i] : nullptr);
    kernel(node_.emplace(spec, input_links_, output_links_, *this));
  }
  // With the built-in kernel.
  LoneNode(const NodeSpec& spec, std::vector<Value> inputs, const std::vector<bool>& wanted)
      : LoneNode(spec, kernel_of(spec), std::move(inputs), wanted) {}
  LoneNode(const LoneNode&) = delete;
  LoneNode& operator=(const LoneNode&) = delete;

  const Node& node() const { return *node_; }
  const Value& output(int i) const { return outputs_[i]; }
  // An open point that has no readings.
  bool met_unspecified() const { return unspecified_ > 0; }
  // The others, with their counts.
  const Readings& points() const { return points_; }

  Precision precision() const override { return Precision::kDouble; }
  void note(const NodeSpec&, NoteKind kind, std::string_view) override {
    unspecified_ += kind == NoteKind::kUnspecified ? 1 : 0;
  }
  int reading(const NodeSpec&, std::string_view point, int count) override {
    --unspecified_;  // takes back the note that came with it
    points_.emplace(point, count);
    return reading_of(chosen_, point);
  }
  std::vector<Value> run(const Subgraph&, std::vector<Value>) override {
    unsupported("a subgraph cannot run by itself");
  }
  uint64_t draw_seed() override { return 0; }

 private:
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Readings chosen_;
  Readings points_;
  std::vector<Node::Input> input_links_;
  std::vector<Value*> output_links_;
  std::optional<Node> node_;
  int unspecified_ = 0;
};

}  // namespace assay
