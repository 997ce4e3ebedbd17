#pragma once

#include <string>
#include <vector>

namespace assay {

// In lower case, without underscores or spaces at its ends.
std::string folded(const std::string& name);

// An input or output of an operator's schema.
struct Parameter {
  std::string name;
  bool optional = false;
  bool variadic = false;
  bool taken = false;  // by something in the case's `attrs`
};

// An input or output of a case.
struct Operand {
  std::string key;
  std::string onnx_name;  // where the manifest gives one
};

// The index of the parameter that `name` spells, in any letter case and with or without underscores; -1 if none.
int find_parameter(const std::vector<Parameter>& parameters, const std::string& name);

// The key that stands at each of the node's positions; empty where none does. Names are matched first, and the rest
// fill the free positions in their order. It is an error where that would mean choosing among optional ones.
std::vector<std::string> place_operands(const std::vector<Operand>& operands, std::vector<Parameter> parameters);

}  // namespace assay
