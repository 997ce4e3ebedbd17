#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "reference_ops/base/random.h"
#include "reference_ops/core/node.h"
#include "reference_ops/recipes/operator_form.h"

namespace assay {

// What a generated case is meant to try. It is the last part of the case's name.
enum class Flavour {
  kPlain,     // default attributes, no optional inputs, ordinary shapes and values
  kVaried,    // random attributes, optional inputs and outputs, ranks and broadcasting
  kConstant,  // the same, with the inputs that carry shapes, axes and the like as initializers
  kLowRank,   // the lowest rank that the operator allows
  kEmpty,     // a dimension of 0
  kLarge,     // odd sizes, long enough to reach vector loops and their tails, and for the statistical tests
  kSpecial,   // NaN, infinities, zeros of both signs, subnormals, and each type's limits
};

constexpr int kFlavourCount = static_cast<int>(Flavour::kSpecial) + 1;

// Random elements of any type, within the part of [low, high] that the type has.
Tensor draw_tensor(Random& random, ElementType type, const Shape& shape, double low, double high);

// A one-node case as a recipe fills it in, for one version of an operator and one type of its first input.
// A draft that the interpreter refuses, or runs with a deviation, is drawn again a few times and then left out.
class Draft {
 public:
  struct Input {
    Value value;
    bool constant = false;
  };

  // `special_share` of the elements that `values` draws in a special case are special.
  Draft(const OperatorForm& form, const std::string& first_type, Flavour flavour, Random random, double special_share);

  // For a node of a graph, which is to read a value that exists. The first call of `shape` then gives that value's
  // shape, and inputs tend to its type. A recipe that makes up its first input's shape in another way should follow
  // `fitted`; if it does not, its operator joins a graph only where the shapes happen to suit.
  void fit_to(const Tensor& value) { fitted_ = value; }
  const std::optional<Tensor>& fitted() const { return fitted_; }

  const std::string& op() const;
  int version() const;
  bool is(Flavour flavour) const { return flavour_ == flavour; }
  Random& random() { return random_; }
  // True half of the time, but never in a plain case: whether to use an optional feature.
  bool vary() { return !is(Flavour::kPlain) && random_.chance(); }
  // The first in a plain case, else any.
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[is(Flavour::kPlain) ? 0 : random_.integer(0, std::ssize(options) - 1)];
  }
  int64_t between(int64_t low, int64_t high) { return random_.integer(low, high); }
  // In [0, rank), or from opset 11 on also counted from the end.
  int64_t axis(int64_t rank);
  // Between 1 and `rank` different ones, in any order.
  Ints axes(int64_t rank);
  // Sets attribute 'axis' unless it may stay at its default, and gives it counted from the start.
  int64_t choose_axis(const Shape& shape, bool required = false, int64_t fallback = 0);
  // The numbers below `count`, in any order.
  Ints shuffled(int64_t count);

  // What this version of the schema has.
  bool has_attribute(const std::string& name) const;
  bool has_input(const std::string& name) const;
  int max_inputs() const;
  int max_outputs() const;

  // The type of an input or output: the case's own where the schema ties it to the first input, else one that the
  // schema allows, drawn once for each type parameter.
  ElementType type(int input);
  ValueKind kind(int input);
  ElementType output_type(int output = 0);

  // Follows the flavour: the lowest rank, a dimension of 0, or some hundreds of elements in odd sizes.
  Shape shape(int64_t min_rank = 0, int64_t max_rank = 4);
  // One small dimension, never 0; larger and odd in a large case.
  int64_t size();
  // A shape that broadcasts to `full`; `full` itself in a plain case.
  Shape broadcastable(const Shape& full);

  // As `draw_tensor`.
  Tensor ordinary(ElementType type, const Shape& shape, double low = -4, double high = 4);
  // The same, with special values mixed in if the flavour is special.
  Tensor values(ElementType type, const Shape& shape, double low = -4, double high = 4);

  // Sets an input. Those that are skipped are omitted.
  void input(int i, Value value);
  // Sets it to `values` of its type, within a sequence or an optional if its type is one.
  void fill(int i, const Shape& shape, double low = -4, double high = 4);
  // For an input that carries a shape, axes, a count: it is converted to the input's type, and is an initializer in a
  // constant case.
  void parameter(int i, const Tensor& value);
  // For an input that the operator's text requires to be an initializer.
  void constant(int i, Value value);
  // Sets the attribute or the input (as a parameter) of this name, whichever this version has; else does nothing.
  void set(const std::string& name, Attribute value);
  void set(const std::string& name, int value) { set(name, Attribute(int64_t{value})); }
  void set(const std::string& name, int64_t value) { set(name, Attribute(value)); }
  void set(const std::string& name, double value) { set(name, Attribute(value)); }
  void set(const std::string& name, const char* value) { set(name, Attribute(std::string(value))); }
  // In ONNX's text syntax: "body (float[2] x) => (float[2] y) { y = Identity(x) }". See also `spelling`.
  void set_graph(const std::string& name, std::string source) { graphs_[name] = std::move(source); }
  // How many outputs the node has; by default, the schema's least, and at least 1.
  void outputs(int count) { output_count_ = count; }
  // Leaves an optional one among them without a name.
  void omit_output(int i) { omitted_outputs_.insert(i); }
  // Gives up: this flavour makes no sense for the operator.
  [[noreturn]] static void skip();

  // A value's type in the text syntax, for `set_graph`: "float[2,3]", "seq(int8[2])".
  static std::string spelling(const Value& value);

  // What the recipe made.
  struct Skipped {};
  const OperatorForm& form() const { return form_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  const std::map<std::string, Attribute>& attributes() const { return attributes_; }
  const std::map<std::string, std::string>& graphs() const { return graphs_; }
  int output_count() const { return output_count_; }
  bool omits_output(int i) const { return omitted_outputs_.contains(i); }

 private:
  const OperatorForm::Type& bound_type(int position, bool is_output);

  const OperatorForm& form_;
  Flavour flavour_;
  Random random_;
  double special_share_;
  std::optional<Tensor> fitted_;
  bool gave_fitted_shape_ = false;
  std::map<std::string, const OperatorForm::Type*> bound_types_;  // by type parameter
  std::vector<Input> inputs_;
  std::map<std::string, Attribute> attributes_;
  std::map<std::string, std::string> graphs_;
  int output_count_;
  std::set<int> omitted_outputs_;
};

using Recipe = std::function<void(Draft&)>;

// A family's file of recipes defines one of these. Operators are named as in the registry.
// One without a recipe gets random values of one shape for each required input.
class Recipes {
 public:
  explicit Recipes(void (*add_recipes)(Recipes&));
  void add(std::initializer_list<std::string_view> ops, const Recipe& recipe);

  static const Recipe& find(std::string_view op);
};

}  // namespace assay
