#pragma once

#include "interpreter/common/options.h"

// The names of the precisions in flags, stored files and Python.
namespace assay {

inline const char* precision_name(Precision precision) {
  return precision == Precision::kDouble ? "double" : "declared";
}

inline Precision parse_precision(std::string_view name) {
  require(name == "declared" || name == "double", "precision is '", name, "', but must be declared or double");
  return name == "double" ? Precision::kDouble : Precision::kDeclared;
}

}  // namespace assay
