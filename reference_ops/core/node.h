#pragma once

#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "reference_ops/base/function_ref.h"
#include "reference_ops/base/value.h"

namespace assay {

enum class Precision {
  kDeclared,  // each node's outputs are rounded to their declared types
  kDouble,    // floating values pass from node to node unrounded
};

enum class NoteKind {
  kUnspecified,  // ONNX leaves the result open, and we made the documented choice
  kDeviation,    // the model bends a rule, but its meaning is plain
};

// The interface of a graph held in an attribute. Only the interpreter can run it.
struct Subgraph {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

// Floats are held as the doubles that equal them.
using Attribute =
    std::variant<int64_t, double, std::string, Tensor, Ints, std::vector<double>, std::vector<std::string>,
                 std::vector<Tensor>, std::shared_ptr<const Subgraph>, ValueType>;

// What is fixed about a node once its model is loaded.
struct NodeSpec {
  std::string op;
  std::string domain;                                         // empty for ai.onnx
  std::string label;                                          // names the node in messages
  int version = 0;                                            // the opset at which the schema in force first appeared
  std::vector<std::pair<std::string, Attribute>> attributes;  // with the schema's defaults filled in

  mutable std::mutex preparing;
  mutable std::shared_ptr<const void> prepared;
};

// What a kernel may ask of whatever runs it.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual Precision precision() const = 0;
  virtual void note(const NodeSpec& node, NoteKind kind, std::string_view message) = 0;
  virtual std::vector<Value> run(const Subgraph& graph, std::vector<Value> inputs) = 0;
  virtual uint64_t draw_seed() = 0;
  virtual int reading(const NodeSpec& /*node*/, std::string_view /*point*/, int /*count*/) { return 0; }
};

// A kernel's view of one execution of a node: inputs and attributes in, outputs out.
// Every accessor checks what it is asked for, and throws an Error that names it.
class Node {
 public:
  struct Input {
    Value* value;   // null where the input is omitted
    bool last_use;  // nothing reads it after this node
  };

  // An output is null where the model omits it.
  Node(const NodeSpec& spec, std::span<const Input> inputs, std::span<Value* const> outputs, Runtime& runtime)
      : spec_(spec), inputs_(inputs), outputs_(outputs), runtime_(runtime) {}

  const NodeSpec& spec() const { return spec_; }
  int version() const { return spec_.version; }
  Precision precision() const { return runtime_.precision(); }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int i) const {
    return i < input_count() && inputs_[i].value != nullptr && inputs_[i].value->present();
  }
  const Value& value(int i) const;
  const Tensor& input(int i) const { return value(i).tensor(); }
  // Inputs from `first` on, of a variadic operator.
  std::vector<Tensor> inputs(int first = 0) const;
  // Moves the value out if nothing else will read it, so that a sequence can grow in place.
  Value take(int i);
  // A vector of integers: a shape, axes, pads.
  Ints input_integers(int i) const;
  // A scalar, rounded as its declared type would round it. A one-element tensor passes, with a note.
  int64_t input_integer(int i) const;
  double input_real(int i) const;
  const Tensor& input_scalar(int i) const;

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer_or(name, 0) != 0; }
  double real(std::string_view name) const;
  const std::string& string(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;
  const Ints& integers(std::string_view name) const;
  const std::vector<double>& reals(std::string_view name) const;
  const std::vector<std::string>& strings(std::string_view name) const;
  const Subgraph& graph(std::string_view name) const;
  const ValueType& type(std::string_view name) const;
  // For attributes that have no default in the schema, or that only some versions have.
  int64_t integer_or(std::string_view name, int64_t fallback) const { return has(name) ? integer(name) : fallback; }
  double real_or(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }
  std::string string_or(std::string_view name, std::string_view fallback) const;
  Ints integers_or(std::string_view name, Ints fallback) const;
  // The position of a string attribute among `options`. If absent, the first.
  int choice_index(std::string_view name, std::initializer_list<std::string_view> options) const;
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> options) const {
    return static_cast<Enum>(choice_index(name, options));
  }

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool wants_output(int i) const { return i < output_count() && outputs_[i] != nullptr; }
  // Uninitialised, in the storage that the precision calls for, so that the result needs no further pass.
  Tensor allocate(ElementType type, Shape shape) const;
  // Hands over a result, rounding it once if it is stored wider than the precision allows. Unwanted ones are dropped.
  void output(int i, Value result);
  void output(Value result) { output(0, std::move(result)); }
  // What the kernel has handed over.
  const Value& result(int i) const { return *outputs_[i]; }

  std::vector<Value> run(const Subgraph& body, std::vector<Value> inputs) const {
    return runtime_.run(body, std::move(inputs));
  }

  // Notes; not to be made from inside a parallel loop.
  void unspecified(std::string_view message) const { runtime_.note(spec_, NoteKind::kUnspecified, message); }
  void deviation(std::string_view message) const { runtime_.note(spec_, NoteKind::kDeviation, message); }
  // An open point on which real runtimes follow one of `count` readings: notes it, and says which to take. Ours is 0.
  int reading(int count, std::string_view message) const {
    unspecified(message);
    return runtime_.reading(spec_, message, count);
  }

  // For a random operator without a seed of its own: differs from call to call, and repeats from run to run.
  uint64_t draw_seed() const { return runtime_.draw_seed(); }

  // What `make` derives from the attributes alone, made once for all runs of the node.
  template <class Make>
  const auto& prepared(const Make& make) const {
    using Result = decltype(make());
    return *static_cast<const Result*>(
        prepare([&]() -> std::shared_ptr<const void> { return std::shared_ptr<Result>(new Result(make())); }));
  }

 private:
  const Attribute* find(std::string_view name) const;
  template <class T>
  const T& attribute(std::string_view name, std::string_view description) const;
  const void* prepare(FunctionRef<std::shared_ptr<const void>()> make) const;

  const NodeSpec& spec_;
  std::span<const Input> inputs_;
  std::span<Value* const> outputs_;
  Runtime& runtime_;
};

}  // namespace assay
