#pragma once

#include "reference_ops/core/node.h"

// The two directions of linear quantization, which every quantized operator is built on.
namespace assay {

// real = (code - zero_point) * scale. Both broadcast to the tensor that they describe.
struct Quantization {
  Tensor scale;
  Tensor zero_point;
};

// Input `i`, or a zero of `type` where it is omitted.
Tensor zero_point_or_zero(const Node& node, int i, ElementType type);
// A scale or zero point that serves a whole tensor, as a scalar.
Tensor per_tensor(const Tensor& parameter, std::string_view name);
// The same, or one for each of `channels`, in a shape that has `later_axes` of size 1 after theirs.
Tensor per_channel(const Tensor& parameter, std::string_view name, int64_t channels, int64_t later_axes = 0);

// One for each block along `axis`, repeated for each of the `length` elements along it.
Tensor repeated_in_blocks(const Tensor& parameter, int64_t axis, int64_t block_size, int64_t length);

// The type in which a division by a scale is rounded: the scale's own, unless that cannot hold a quotient.
ElementType quotient_type(ElementType scale_type);

// Codes of the zero point's type. Scale and quotient are rounded to `precision` first, because they feed a step.
Tensor quantize(const Node& node, const Tensor& x, const Quantization& to, ElementType precision);
// The same for sums of products of codes, which `factor` takes to steps of the output's scale.
Tensor requantize(const Node& node, const Tensor& sums, const Tensor& factor, const Tensor& zero_point);

Tensor dequantize(Tensor result, const Tensor& codes, const Quantization& from);

}  // namespace assay
