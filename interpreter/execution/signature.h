#pragma once

#include <string>
#include <vector>

#include "reference_ops/core/node.h"

namespace assay {

// The input types that one schema allows, in a form that is quick to check on every execution.
struct Signature {
  struct Parameter {
    std::string name;
    int group = -1;  // parameters of one group must have one type
    // A bit for each element type.
    uint64_t tensors = 0;
    uint64_t sequences = 0;
    uint64_t optionals = 0;
    uint64_t maps = 0;
  };

  // The last one stands for all further inputs.
  std::vector<Parameter> parameters;

  // Mixed operand types and a wrong kind of value are errors. An element type outside the list is a deviation.
  void check(const Node& node) const;
};

}  // namespace assay
