#pragma once

#include "interpreter/loading/schemas.h"
#include "reference_ops/core/registry.h"

namespace assay {

// The model's own function that a node calls; null if it calls none.
using FunctionFinder = FunctionRef<const onnx::FunctionProto*(const onnx::NodeProto&)>;

// Refuses a node whose operator cannot run. The message also names every other such operator in the model, in its
// subgraphs and in the functions that it calls, and says how to get a portable file where that is known.
[[noreturn]] void refuse_missing_operator(const onnx::NodeProto& node, int opset, const onnx::ModelProto& model,
                                          FunctionFinder local_function, const Registry* own);

}  // namespace assay
