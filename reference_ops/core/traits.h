#pragma once

#include "reference_ops/core/registry.h"

namespace assay {

struct StatedCase;

// A set of positions among a node's inputs: `{0, 2}`, or `InputSet::from(1)` for a variadic list.
class InputSet {
 public:
  constexpr InputSet() = default;
  constexpr InputSet(std::initializer_list<int> positions) {
    for (const int position : positions) bits_ |= uint64_t{1} << position;
  }
  static constexpr InputSet from(int first) {
    InputSet inputs;
    inputs.bits_ = ~uint64_t{0} << first;
    return inputs;
  }

  constexpr bool has(int position) const { return ((bits_ >> (position < 63 ? position : 63)) & 1) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

 private:
  uint64_t bits_ = 0;
};

// A property of all of an operator's nodes (`true`), of none (the default), or of those that a function picks.
class NodeCondition {
 public:
  constexpr NodeCondition() = default;
  constexpr NodeCondition(bool always) : always_(always) {}
  constexpr NodeCondition(bool (*test)(const Node&)) : test_(test) {}

  constexpr bool always() const { return always_; }
  constexpr bool possible() const { return always_ || test_ != nullptr; }
  // The node must have run: the function may look at its results.
  bool holds(const Node& node) const { return always_ || (test_ != nullptr && test_(node)); }

 private:
  bool always_ = false;
  bool (*test_)(const Node&) = nullptr;
};

// For indices whose limit is no single dimension of an input. 0 always fits them.
constexpr int kNoInput = -1;

// An input whose elements are positions in another input.
struct IndexInput {
  int input;
  int into = 0;                     // or kNoInput
  int axis = 0;                     // of `into`; counted from the end if negative
  std::string_view axis_attribute;  // replaces `axis` in a node that has it
  bool tuples = false;              // each row along its last axis indexes several axes of `into`
};

// What other layers may know about an operator, so that none of them keeps a list of operator names. A family declares
// it beside the kernel, naming the members in this order:
//   registry.declare({"Reshape"}, {.copies = {0}, .shapes = {1}});
// It covers every version, so a position that a version lacks is simply never asked for.
struct Traits {
  // --- How the outputs' values come about.

  // Every output element is an element of these inputs, bit for bit, or a fixed filler such as padding.
  InputSet copies;
  // The nodes that compute in spite of `copies`: a scatter with a reduction, Dropout in training.
  NodeCondition computes;
  // The first output's elements are picked from these inputs by comparing values, so either zero may win a tie.
  InputSet selects;
  // The output holds the first input's values in another type.
  bool converts = false;
  // Each element of the first output depends only on the elements at the same place in the broadcast operands.
  bool elementwise = false;
  // The output is a value held in an attribute.
  bool constant = false;
  // The outputs are random draws.
  NodeCondition random;
  // An output is discontinuous: the smallest change in a floating input or intermediate result can make it jump.
  NodeCondition step;
  // The first output holds quantized codes, rounded from real values. It is a step too.
  bool quantizes = false;
  // The output is the first input's codes, less a zero point, times the scales in the second input.
  bool dequantizes = false;
  // The slope jumps where the first input is zero.
  bool kink_at_zero = false;
  // The slope jumps, or drops to zero, somewhere else: a hard activation, or one that may be fused into the operator.
  bool kinked = false;

  // --- What the inputs mean.

  // Shapes, axes, counts and the like: their values decide an output's shape or the axes worked on.
  InputSet shapes;
  // Only their shape, type or presence is read.
  InputSet shape_only;
  // Learned or calibrated parameters, which real models hold as constants.
  InputSet weights;
  std::vector<IndexInput> indices;
  // The used length of each sequence in a batch. 1 fits any sequence that is not empty.
  InputSet lengths;
  // In a decoder: the position of each new token, the number of past and new tokens, and that number less one.
  InputSet positions;
  InputSet total_lengths;
  InputSet last_positions;
  // The number of past tokens. A node that is given it takes its caches as buffers with room for the new ones.
  InputSet past_lengths;
  // Past keys and values, whose last three axes are [heads, past tokens, head size].
  InputSet caches;
  // With `caches`: the attribute that counts the heads that lie side by side in the last axis of a 3-D first output.
  std::string_view heads_attribute;
  // With `caches`: where attribute `flag` is set, they keep only the latest tokens, at least as many as `window` says.
  struct {
    std::string_view flag, window;
  } sliding_cache;

  // --- Subgraphs.

  // Exactly one of its subgraphs runs, once.
  bool branches = false;
  // What the body is given on its first iteration. Null if the operator has no body that takes inputs.
  std::vector<Value> (*first_body_inputs)(const Node&) = nullptr;

  // --- JSON case files.

  // Attributes that a later version turned into an input of another name: the old name, then the new.
  std::vector<std::pair<std::string_view, std::string_view>> renamed;
  // Adds the settings that follow from the outputs' stated types and shapes.
  void (*imply_settings)(StatedCase&) = nullptr;

  bool only_copies(const Node& node) const { return !copies.empty() && !computes.holds(node); }
};

// By the registry's name for the operator: "Conv", "ai.onnx.ml.Scaler". All defaults if none were declared.
const Traits& traits_of(std::string_view op);
// The default domain is "" or "ai.onnx".
const Traits& traits_of(std::string_view domain, std::string_view op);
inline const Traits& traits_of(const NodeSpec& node) { return traits_of(node.domain, node.op); }

}  // namespace assay
