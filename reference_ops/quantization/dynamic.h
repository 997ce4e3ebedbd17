#pragma once

#include "reference_ops/quantization/linear.h"

// DynamicQuantizeLinear, for the operators that contain it.
namespace assay {

inline constexpr std::string_view kNonFiniteRange =
    "dynamic quantization is undefined for an input that holds infinity or NaN";

struct DynamicCodes {
  Tensor codes;
  Quantization quantization;

  bool is_finite() const;
  // The values for which the codes stand, not rounded.
  Tensor values() const;
};

// It makes no notes, so it may run inside a parallel loop.
DynamicCodes quantize_dynamically(const Tensor& x);

// That of a DynamicQuantizeLinear node.
const NodeSpec& dynamic_quantization_spec();

}  // namespace assay
