#pragma once

#include <onnx/defs/schema.h>

#include "reference_ops/core/traits.h"
#include "reference_ops/recipes/draft.h"

namespace assay {

// One version of an operator of ONNX's default domain.
struct Operator {
  // Whether an input holds ordinary data, so that any value of its type may stand there.
  bool takes_data(int input) const;
  // Whether its first input, or its first output if it has none, may have a type.
  bool takes_first(const std::string& type) const;

  const onnx::OpSchema* schema;
  OperatorForm form;
  const Traits* traits;
  const Recipe* recipe;
};

using Operators = std::vector<const Operator*>;

// What graphs of one opset are made of.
class Catalog {
 public:
  static const Catalog& at(int opset);

  // Null if the opset lacks it.
  const Operator* find(std::string_view name) const;
  const Operators& all() const { return all_; }
  // Those that ONNX defines in terms of others.
  const Operators& functions() const { return functions_; }
  // The operators of a group that an idiom may name, such as "Elementwise". Those that the idioms use often are
  // repeated, since optimizers look for the same ones.
  const Operators& group(const std::string& name) const { return groups_.at(name); }

 private:
  explicit Catalog(int opset);

  std::map<std::string, Operator, std::less<>> operators_;
  Operators all_;
  Operators functions_;
  std::map<std::string, Operators> groups_;
};

// A pattern is a step of its own. The others stand in for a node's operand: for sizes, or for a value as it is.
enum class IdiomKind { kPattern, kSizes, kSame };

// The graphs of idioms.txt. A pattern is repeated for each of its nodes, since a long one can be missed in more ways.
const std::vector<const onnx::GraphProto*>& idioms(IdiomKind kind);
// "Add_Sub" stands for either operator.
std::vector<std::string> alternatives_of(const onnx::NodeProto& node);

}  // namespace assay
