#pragma once

#include <set>
#include <string>
#include <vector>

#include "reference_ops/base/value.h"

namespace assay {

// What a recipe may know of one version of an operator's schema.
struct OperatorForm {
  struct Type {
    std::string spelling;  // "tensor(float)", "seq(tensor(int8))"
    ValueKind kind;        // the outermost
    ElementType element;   // the innermost
  };
  struct Parameter {
    std::string name;
    std::string type_name;    // parameters that share it have the same type
    std::vector<Type> types;  // sorted by spelling
  };

  std::string name;  // without its domain
  int version = 0;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::set<std::string> attributes;
  int min_inputs = 0;
  int max_inputs = 0;
  int min_outputs = 0;
  int max_outputs = 0;

  // The parameter whose type names a generated case.
  const Parameter& first() const { return (inputs.empty() ? outputs : inputs).front(); }
};

}  // namespace assay
