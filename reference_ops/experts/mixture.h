#pragma once

#include <array>
#include <functional>

#include "reference_ops/composites/steps.h"

// The one mixture of experts. MoE and QMoE differ only in how an expert's weights are stored.
namespace assay {

// Which inputs hold one of the experts' three projections, and the size of its matrices.
struct ExpertProjection {
  int number;  // 1, 2 or 3
  int weights_input, bias_input;
  int64_t experts, outputs, inputs;
};

// Multiplies rows [tokens, inputs] with one expert's matrix.
using ExpertProduct = std::function<Tracked(int64_t expert, const Tracked& rows)>;

struct ExpertWeights {
  // Those of the three projections.
  std::array<int, 3> weights_inputs, bias_inputs;
  // How many weights a projection holds in all.
  int64_t (*count)(const Node& node, int number, const Tensor& stored);
  // Checks the projection's inputs.
  ExpertProduct (*read)(const Steps& steps, const ExpertProjection& projection);
};

extern const ExpertWeights kPlainExperts, kQuantizedExperts;

// Each token's result is the weighted sum of those of its experts.
Tracked mix_experts(const Steps& steps, const ExpertWeights& weights);

// Checks that a projection's weights have the shape [experts, outputs, inputs], with `bits` for each in an element of 8
// along the last axis. Older models name the last two the other way round, over the same order of elements.
void check_expert_shape(const Node& node, const ExpertProjection& projection, int64_t bits = 8);

}  // namespace assay
