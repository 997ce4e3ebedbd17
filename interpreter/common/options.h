#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "interpreter/common/note.h"
#include "reference_ops/core/registry.h"

namespace assay {

struct LoadOptions {
  // Refuse a model that bends a rule, where we would otherwise run it with a note.
  bool strict = false;
  // The user's own kernels, which win over the built-in ones.
  std::shared_ptr<const Registry> operators;
  // Run ONNX's function body wherever a schema has one: a cross-check on the direct kernels.
  bool prefer_function_bodies = false;
  // Of subgraphs and function calls.
  int max_depth = 100;
};

struct RunOptions {
  Precision precision = Precision::kDeclared;
  // Any values of the main graph; its declared outputs if empty.
  std::vector<std::string> outputs;
  // If false, outputs under double precision keep their float64 storage.
  bool round_outputs = true;
  // For random operators that have none of their own.
  uint64_t seed = 0;
  // No limit if 0.
  double time_limit_seconds = 0;
  // Asked on the calling thread, some twenty times a second: true stops the run.
  std::function<bool()> interrupted;
  // Sees each node of the main graph once it has run, with its position in the model's list of nodes.
  std::function<void(int position, const Node& node)> observer;
  // Runs every node in place of its kernel, inside subgraphs and functions too.
  std::function<void(Node& node, const Kernel& kernel)> intercept;
  // Chooses among the `count` readings of a point that ONNX leaves open. Ours, the default, is 0.
  std::function<int(const NodeSpec& node, std::string_view point, int count)> reading;
  // A feed that differs from its declaration, or replaces an initializer that is no input, is a deviation and no error.
  bool lenient_feeds = false;
};

}  // namespace assay
