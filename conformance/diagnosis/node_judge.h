#pragma once

#include <set>

#include "conformance/comparison/judgement.h"
#include "conformance/diagnosis/diff.h"
#include "reference_ops/bounds/lone_node.h"

namespace assay {

// Holds the reference's run of a model, and judges a backend's values against it node by node.
class NodeJudge {
 public:
  NodeJudge(const Subject& subject, const BoundSettings& settings);

  const Model& model() const { return model_; }
  const BoundSettings& settings() const { return settings_; }
  const Feeds& reference() const { return reference_; }
  // Positions of the nodes that compute something, in the order of execution.
  const std::vector<int>& order() const { return order_; }
  // What those nodes give, in the same order.
  std::vector<std::string> computed_names() const;

  // Where `shown` lacks a node's input, the nodes back to the values that it has are judged as one group.
  Diff judge(const Feeds& shown) const;
  // The node whose error is largest beside that of an honest kernel, whether or not it is within its bound.
  int least_accurate(const Diff& diff, const Feeds& shown) const;

 private:
  struct Judged {
    std::vector<int> positions;
    std::vector<std::string> outputs;
    ModelBounds bounds;

    Judgement judge(const Feeds& shown) const;
  };

  Judged bound_node(int position, const Feeds& shown, const Feeds& values) const;
  // Whether a node only seems faulty, since an input of it was spoilt on its way out of the backend and not within.
  // `sound` is `shown` without the values found wrong so far.
  bool read_sound_values(const Fault& fault, const Feeds& shown, const Feeds& sound, const Feeds& values) const;
  // `values`, with each 16-bit result as precise as a backend may have kept it between nodes.
  Feeds kept_wider(Feeds values) const;
  // Empty for a node that has no rule.
  std::unique_ptr<LoneNode> run_alone(int position, const Feeds& values) const;

  const Subject& subject_;
  BoundSettings settings_;
  Model model_;
  Feeds reference_;
  std::vector<int> order_;
  std::map<int, const NodeSpec*> specs_;
  std::map<std::string, int, std::less<>> producers_;
  // The values that a backend may hold more precisely than it shows: not inputs, weights or copies of them.
  std::set<std::string> computed_;
};

// A node's name, or failing that its first output's.
std::string node_name(const onnx::ModelProto& model, int position);

}  // namespace assay
