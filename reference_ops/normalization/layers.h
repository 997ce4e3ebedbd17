#pragma once

#include "reference_ops/composites/steps.h"
#include "reference_ops/normalization/moments.h"

// The one normalization over trailing axes. Each operator reads its node into a LayerNorm, from which
// `normalize_layers` gives the outputs and the rule in normalization_bounds.cpp their bounds.
namespace assay {

struct LayerNorm {
  Tracked x;
  Tensor scale;  // it has the result's type
  std::optional<Tensor> bias;
  Centre centre;
  double epsilon;
  int64_t axis = -1;
  ElementType statistics_type = ElementType::kFloat32;
  // The positions of the optional outputs that the operator has.
  std::optional<int> mean_output, inverse_deviation_output, x_output;
};

void normalize_layers(Node& node, const LayerNorm& norm);

using NormReader = LayerNorm (*)(const Steps&);

template <NormReader kRead>
void layer_norm_kernel(Node& node) {
  normalize_layers(node, kRead(Steps(node)));
}

LayerNorm read_layer_norm(const Steps& steps);
LayerNorm read_rms_norm(const Steps& steps);
// onnxruntime's.
LayerNorm read_simplified_norm(const Steps& steps);
LayerNorm read_skip_norm(const Steps& steps);
LayerNorm read_skip_simplified_norm(const Steps& steps);
LayerNorm read_embedding_norm(const Steps& steps);
LayerNorm read_quantized_embedding_norm(const Steps& steps);

// RMSNormalization along the last axis, as a step of a fused operator.
Tracked rms_normalized(const Steps& steps, const Tracked& x, const Tracked& scale, double epsilon);

}  // namespace assay
