#pragma once

#include <unordered_map>

#include "conformance/diagnosis/foreign_nodes.h"

namespace onnx {
class NodeProto;
}

namespace assay {

// Consecutive nodes whose results fit in memory together, with the reference's values for them.
struct Batch {
  std::vector<int> positions;
  Feeds values;
};

// Our own run of a model: what it tells of each node and value, and the values themselves, a batch at a time.
class BatchedRun {
 public:
  struct ValueFacts {
    int producer = 0;
    std::vector<int> readers;  // in the order of execution
    ValueType type;            // unknown for a foreign node's output that nothing needs
    int64_t bytes = 0;
    bool settled = false;  // it follows from shapes and constants alone
    bool is_output = false;
  };
  using IsShown = FunctionRef<bool(const std::string&)>;

  // `foreign_values` gives the outputs of the nodes that we cannot run.
  BatchedRun(Subject subject, ValueSource foreign_values);

  const Subject& subject() const { return subject_; }
  // The model without its foreign nodes.
  const Subject& runnable() const { return runnable_; }
  const Model& model() const { return model_; }
  const std::vector<Value>& outputs() const { return outputs_; }

  // The positions of the nodes that compute something, in the order of execution.
  const std::vector<int>& order() const { return order_; }
  size_t rank(int position) const { return nodes_[position].rank; }
  std::vector<int> in_order(const std::set<int>& positions) const;
  const onnx::NodeProto& node(int position) const;
  // Null for a foreign node.
  const NodeSpec* spec(int position) const { return nodes_[position].spec; }
  const std::set<int>& foreign() const { return foreign_; }
  // The other foreign nodes read a value that neither we nor the backend can give.
  const std::set<int>& without_kernel() const { return without_kernel_; }
  bool is_exact(int position) const { return nodes_[position].is_exact; }
  // The node that a group is named after: a convolution rather than its activation.
  int heaviest(const std::vector<int>& positions) const;

  // Null for what no node computes: an input, a weight or a constant.
  const ValueFacts* facts(std::string_view name) const;
  std::vector<std::string> outputs_of(const std::vector<int>& positions) const;
  // Inputs, weights, constants, and the outputs of foreign nodes.
  const Feeds& given() const { return given_; }
  // The values that a backend may hold more precisely than it shows: not inputs, weights or copies of them.
  const std::set<std::string>& computed() const { return computed_; }

  // The nodes, and those before them back to the values that are shown.
  std::vector<int> group_of(const std::vector<int>& positions, IsShown is_shown) const;
  // What the nodes give, and what their groups start from, as far as it can be shown.
  std::vector<std::string> values_to_judge(const std::vector<int>& positions, IsShown can_show) const;

  int64_t total_bytes() const { return total_bytes_; }
  int64_t batch_bytes() const { return batch_bytes_; }
  void for_each_batch(FunctionRef<void(const Batch&)> visit) const;
  // Any values. It runs the model again unless one batch holds them all.
  Feeds values(const std::vector<std::string>& names) const;

 private:
  struct NodeFacts {
    const NodeSpec* spec = nullptr;
    size_t rank = 0;
    bool is_exact = false;
  };

  // If it fails, `failed` is the node at which it did.
  void survey(std::optional<int>& failed);
  void index_nodes();
  void observe(int position, const Node& node);

  Subject subject_;
  Subject runnable_;
  Model model_;
  std::set<int> foreign_;
  std::set<int> without_kernel_;
  std::vector<int> order_;
  std::vector<NodeFacts> nodes_;
  std::unordered_map<std::string_view, ValueFacts> values_;
  std::set<std::string> computed_;
  Feeds given_;
  std::vector<Value> outputs_;
  int64_t batch_bytes_;
  int64_t total_bytes_ = 0;
  Feeds kept_;  // every result, if they make one batch
};

// A node's name, or failing that its first output's.
std::string node_name(const onnx::ModelProto& model, int position);

}  // namespace assay
