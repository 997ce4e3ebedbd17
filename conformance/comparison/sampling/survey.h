#pragma once

#include <set>

#include "interpreter/model.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// What one plain run, rounded after every node, tells about a model before it is perturbed.
struct Survey {
  Survey(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds);

  const Model& model;
  const Feeds& feeds;
  RunResult result;

  int64_t steps = 0;            // nodes that ran, at any depth
  int64_t computing_steps = 0;  // those that do more than move values
  int64_t elements = 0;         // that those read and wrote
  // The labels of the nodes that met an open point which has no readings.
  std::set<std::string> noted;
  // The nodes whose results reach the outputs only through long sums. Those mix many errors, so that it no longer
  // matters which single element crossed a step or a kink.
  std::set<const NodeSpec*> buried;

  struct Draw {
    int position;
    const NodeSpec* spec;
    std::vector<BoundedInput> inputs;
    std::vector<bool> wanted;
  };
  // The main graph's random nodes that give it an output.
  std::vector<Draw> draws;
};

// Whether a node's outputs are its inputs' values or shapes, or constants, whatever the inputs.
bool only_moves(const NodeSpec& spec);

}  // namespace assay
