#pragma once

#include <set>

#include "interpreter/model.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// The outputs that one way of reading ONNX's open points leads to.
struct Reading {
  std::vector<BoundedOutput> outputs;
  // A demand beside the bounds, on the outputs at `places`. A negative place stands for a value that is not shown.
  struct Check {
    OutputCheck check;
    std::vector<int> places;
  };
  std::vector<Check> checks;
};

// What a correct backend may give for the outputs of a model or a node: all of one reading's.
struct ModelBounds {
  // Ours comes first. Others are here only if their outputs differ.
  std::vector<Reading> readings;
  // From the rule of one operator. Otherwise they are sampled from perturbed runs.
  bool derived = false;
  // The messages of the points that have several readings, which name our choice.
  std::vector<std::string> choices;
  // The first node of each operator at which a result is too large for its type.
  std::vector<Note> overflows;

  const std::vector<BoundedOutput>& outputs() const { return readings.front().outputs; }
};

// `accumulator` names a floating type.
BoundSettings bound_settings_for(const std::string& accumulator);

// `computed` names the feeds that a backend computed, and may hold more precisely than a 16-bit type shows.
// `plain`, if given, receives the result of a run in declared precision if the bounds needed one.
ModelBounds bound_model(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                        const BoundSettings& settings, const std::set<std::string>& computed = {},
                        std::optional<RunResult>* plain = nullptr);

// Bounds that lie within those of `bound_model`, at about half the cost. They can clear outputs, but not fail them.
// Empty for a model of one node, and for one that draws at random, overflows or has a step that rounding may cross.
std::optional<ModelBounds> narrow_bounds(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                                         const BoundSettings& settings);

// For a node that has a rule. An output that is not wanted is absent.
ModelBounds bound_node(const NodeSpec& spec, const std::vector<BoundedInput>& inputs, const std::vector<bool>& wanted,
                       const BoundSettings& settings);

// For each output of a model, whether its values were only moved from inputs and constants.
std::vector<bool> moved_outputs(const onnx::ModelProto& proto);

}  // namespace assay
