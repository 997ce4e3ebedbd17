#pragma once

#include <map>

#include "reference_ops/core/node.h"

namespace assay {

// An Einsum node's equation, applied to its operands' shapes, with a label for every axis. A letter's label is its
// code; the axes of the ellipsis are -1, -2, ... from the right.
struct EinsumEquation {
  explicit EinsumEquation(const Node& node);

  Shape shape_of(const Ints& labels) const;

  std::vector<Ints> inputs;
  Ints output;
  std::map<int64_t, int64_t> sizes;  // by label, after broadcasting
};

}  // namespace assay
