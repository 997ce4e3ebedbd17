#pragma once

#include "interpreter/model.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// What a value has been through, as far as that bears on its measured bound.
struct Lineage {
  bool is_open = false;  // it depends on something that ONNX leaves open
  // Where its own node is the first to be open: what that node's rule allows each element.
  std::optional<Array<double>> latitude;
  bool is_narrow = false;     // it passed through a floating type narrower than float32
  bool is_quantized = false;  // it passed through the quantization of a computed value
  double step = 0;            // for such codes and what they stand for, the distance between neighbours
};

struct TracedRun {
  std::vector<Value> outputs;  // in declared precision
  std::vector<Lineage> lineages;
};

TracedRun run_with_lineage(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                           const BoundSettings& settings);

// For a node that has just run. Empty if its operator has no rule.
std::optional<std::vector<BoundedOutput>> derive_bounds(const Node& node, const BoundSettings& settings);

}  // namespace assay
