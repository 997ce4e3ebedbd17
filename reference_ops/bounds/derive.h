#pragma once

#include "reference_ops/bounds/error_budget.h"

namespace assay {

struct BoundSettings {
  // In which a backend sums; it never counts as narrower than the operands.
  ElementType accumulator = ElementType::kFloat32;
  Readings readings;
};

struct BoundedOutput {
  Value exact;  // unrounded; absent where the node omits the output
  Allowance allowance;
  double underflow = 0;       // an absolute error that every element may have besides
  bool signed_zeros = false;  // the values were only moved, so a zero must keep its sign
  // For a container, in place of `allowance`: one for each of its tensors.
  std::vector<BoundedOutput> parts;
};

struct BoundedInput {
  Value value;
  // The backend computed it, and may hold it more precisely than a type narrower than float32 shows.
  bool computed = false;
  // How far the backend's own value may lie from this one, where that is known from the nodes before it.
  std::optional<Array<double>> error;
};

struct NodeBounds {
  std::vector<BoundedOutput> outputs;
  OutputCheck check;  // may be empty
  Readings points;    // the open points that the node met, with how many readings each has
};

// False for control flow, a function and a user's operator.
bool has_bound_rule(const NodeSpec& spec);

// Runs one node that has a rule on the given inputs, and says what a correct backend may give.
NodeBounds derive_bounds(const NodeSpec& spec, const std::vector<BoundedInput>& inputs, const std::vector<bool>& wanted,
                         const BoundSettings& settings);

// The same, but each allowance's `worst` is the standard deviation of an honest kernel's error, before its result is
// rounded. `worst_order`, from 0 to 1, is how far that covers sums whose terms are ordered so as to err the most.
NodeBounds estimate_noise(const NodeSpec& spec, const std::vector<BoundedInput>& inputs,
                          const std::vector<bool>& wanted, const BoundSettings& settings, double worst_order);

std::vector<BoundedInput> inputs_of(const Node& node);
std::vector<bool> wanted_outputs(const Node& node);

}  // namespace assay
