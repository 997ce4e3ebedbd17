#pragma once

#include <deque>
#include <span>

#include "conformance/generation/data_sets.h"
#include "conformance/generation/graphs/catalog.h"
#include "conformance/generation/graphs/drawn_graph.h"

namespace assay {

inline constexpr int kMostNodes = 30;

template <class List>
auto one_of(Random& random, const List& list) {
  return list.begin()[random.integer(0, std::ssize(list) - 1)];
}
template <class T>
T one_of(Random& random, std::initializer_list<T> list) {
  return one_of(random, std::span(list));
}

// What is drawn once for a whole graph.
struct GraphStyle {
  int opset = 0;
  ElementType type = ElementType::kFloat32;  // of its first input, where the first node allows it
  int data_sets = 1;
  bool symbolic = false;  // sizes differ between the data sets
  bool allows_rare_types = false;
  bool allows_empty = false;
  // If set, the sizes that patterns draw are all this one. A mixed-up or dropped axis then leaves the graph valid.
  int64_t common_size = 0;
};

struct GraphValue {
  enum class Origin { kInput, kConstant, kComputed, kBodyInput };

  bool is_constant() const { return origin == Origin::kConstant; }
  bool is_tensor() const { return sets[0].kind() == ValueKind::kTensor; }
  const Tensor& tensor(size_t set = 0) const { return sets[set].tensor(); }
  ElementType type() const { return sets[0].element_type(); }
  // Whether the data sets differ in the size of an axis.
  bool varies(int64_t axis) const;
  bool has_symbolic_shape() const;
  // Those sizes are left unknown.
  ValueType declared_type() const { return common_type(sets); }

  std::string name;
  Origin origin;
  std::vector<Value> sets;  // what it is in each data set
  bool is_tame = true;      // finite, and far from overflowing a 16-bit type
  bool is_dull = false;     // several elements, all alike, or none
  bool is_hidden = false;   // it belongs to a subgraph
  bool is_shown = false;    // it is an output even if a node reads it
};

// A graph whose every value is known, because each node is run as it joins.
class GrowingGraph {
 public:
  struct Mark {
    size_t values;
    size_t nodes;
    int node_count;
    size_t patterns;
  };

  GrowingGraph(const GraphStyle& style, const GraphFilter& filter, Random random)
      : style_(style), filter_(filter), catalog_(Catalog::at(style.opset)), random_(random) {}

  const GraphStyle& style() const { return style_; }
  const Catalog& catalog() const { return catalog_; }
  Random& random() { return random_; }
  const std::deque<GraphValue>& values() const { return values_; }
  const std::vector<onnx::NodeProto>& nodes() const { return nodes_; }
  // Those in subgraphs too.
  int node_count() const { return node_count_; }
  // The idioms and function bodies that it was grown from.
  std::vector<std::string>& patterns() { return patterns_; }
  // Null if the graph has no value of that name.
  GraphValue* find(std::string_view name);
  bool allows(const Operator& op, const std::string& type) const;
  // Any value in scope that is not constant and meets the condition; null if there is none.
  const GraphValue* pick(FunctionRef<bool(const GraphValue&)> condition);

  const GraphValue& add_value(GraphValue::Origin origin, std::vector<Value> sets);
  const GraphValue& add_constant(const Value& value);
  // An input that is the same in every data set.
  const GraphValue& add_fixed_input(const Value& value);
  // The other data sets get its elements in another order, in these shapes.
  const GraphValue& add_input(const Tensor& first, const std::vector<Shape>& shapes);
  // An input that may bring symbolic dimensions of its own.
  const GraphValue& add_root(const Tensor& first);
  // An input whose sizes follow those that it shares with another value.
  const GraphValue& add_input_beside(const Tensor& first, const GraphValue& other);

  // Runs the node on every data set, and keeps it if it is valid, its results are defined and worth judging, and the
  // filter allows it. It names the node's outputs, except those that are omitted. With `folds`, results that do not
  // depend on the inputs' elements become constants, and the node is left out.
  bool add_node(onnx::NodeProto& node, bool folds = false);
  // The node's definition in terms of other operators; null if there is none for its inputs.
  std::shared_ptr<onnx::FunctionProto> function_of(const onnx::NodeProto& node);

  Mark mark() const { return {values_.size(), nodes_.size(), node_count_, patterns_.size()}; }
  void roll_back(const Mark& mark);
  // Moves the nodes that came after the mark into a subgraph. Inputs and constants stay in the main graph.
  void move_to_subgraph(const Mark& mark, onnx::GraphProto& subgraph);

 private:
  // The outputs in each data set, by output; empty if the node is refused.
  std::vector<std::vector<Value>> run(const onnx::NodeProto& node, const RunOptions& options);
  bool admits(const GraphValue& result, bool from_tame_values) const;
  bool filter_allows(const Operator& op, const onnx::NodeProto& node);

  GraphStyle style_;
  const GraphFilter& filter_;
  const Catalog& catalog_;
  Random random_;
  std::deque<GraphValue> values_;
  std::vector<onnx::NodeProto> nodes_;
  int node_count_ = 0;
  std::vector<std::string> patterns_;
};

// As a schema spells it: "tensor(float)", "seq(tensor(int8))".
std::string type_spelling(ElementType type, ValueKind kind = ValueKind::kTensor);

}  // namespace assay
