#pragma once

#include <string>
#include <vector>

#include "reference_ops/base/value.h"

namespace onnx {
class ModelProto;
}

namespace assay {

// What can be said of a model without checking or running it.
struct ModelOutline {
  std::vector<ValueInfo> inputs;           // all of them
  std::vector<ValueInfo> required_inputs;  // those without an initializer
  std::vector<ValueInfo> outputs;
  std::vector<std::string> ops;    // sorted; those in subgraphs and local functions too
  std::vector<ElementType> types;  // of inputs, outputs, initializers and casts
  int opset = 0;                   // of the default domain

  // The inputs that `count` values given by position stand for: the required ones, or else all.
  std::vector<ValueInfo> inputs_by_position(size_t count) const;
};

ModelOutline outline_of(const onnx::ModelProto& model);

}  // namespace assay
