#pragma once

#include "reference_ops/bounds/error_budget.h"

namespace assay {

// The node of a budget with other attributes, for operators that keep their weights there.
class Variant {
 public:
  explicit Variant(const ErrorBudget& budget) : node_(budget.node()), attributes_(node_.spec().attributes) {}

  Variant& set(std::string_view name, Attribute value);
  // Applies `f` to each real of the lists and tensors named, skipping those that the node does not have.
  Variant& change(std::initializer_list<std::string_view> names, double (*f)(double));

  // An output, unrounded, of a node whose one input is `x`.
  Array<const double> run(const Tensor& x, int output = 0) const;

 private:
  const Node& node_;
  decltype(NodeSpec::attributes) attributes_;
};

}  // namespace assay
