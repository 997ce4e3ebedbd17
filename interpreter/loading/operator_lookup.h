#pragma once

#include <string>

#include "interpreter/loading/schemas.h"
#include "reference_ops/core/registry.h"

namespace assay {

// What a node's domain and operator stand for at one opset.
struct FoundOperator {
  std::string domain;                       // a vendor's, where the node leaves that out
  const onnx::OpSchema* schema = nullptr;   // null for a user's own operator, and for an unknown one
  const Registry::Entry* kernel = nullptr;  // null where there is none
  int version = 0;                          // above the opset, if the operator came later
  bool can_run = false;                     // by its kernel, by its function body, or as Gradient does
};

// `own` holds a user's kernels, and may be null.
FoundOperator find_operator(const onnx::NodeProto& node, int opset, const Registry* own);

}  // namespace assay
