#pragma once

#include "reference_ops/core/node.h"

// A fused operator as the standard operators that it stands for, so that each piece of arithmetic is written once.
// bounds/staged.h derives its error bound from theirs.
namespace assay {

using Attributes = decltype(NodeSpec::attributes);

struct Stage {
  struct Operand {
    Value value;
    int input = -1;  // the fused node's input whose elements it holds, if any
  };

  std::string op;
  int version;
  Attributes attributes;  // all that its kernel reads, since no schema adds defaults
  std::vector<Operand> operands;

  // Appends inputs of the fused node, omitted or not.
  Stage& with_inputs(const Node& node, std::initializer_list<int> inputs);
  // Replaces an attribute, or adds it.
  Stage& set(std::string_view name, Attribute value);
};

// Each stage after the first works element by element on the result so far, which precedes its own operands.
using Stages = std::vector<Stage>;

// The last stage's first output. Results are not rounded between stages, and notes become the fused node's.
Tensor run_stages(const Node& node, const Stages& stages);

}  // namespace assay
