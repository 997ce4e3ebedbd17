#pragma once

#include "interpreter/execution/graph.h"
#include "interpreter/loading/node_order.h"
#include "interpreter/loading/scope.h"

namespace assay {

// The one operator that reads the graph around it, and so has no kernel in the registry.
inline constexpr std::string_view kGradientOperator = "ai.onnx.preview.training.Gradient";

using FunctionCompiler = FunctionRef<std::shared_ptr<const Graph>(const std::shared_ptr<const onnx::FunctionProto>&)>;

// The kernel of a Gradient node among `nodes`, which runs again those that lead from its xs and zs to its y.
// Whatever else they read, such as an initializer, becomes a further input of `step`.
Kernel gradient_kernel(const NodeList& nodes, Step& step, Scope& scope, FunctionCompiler compile);

}  // namespace assay
