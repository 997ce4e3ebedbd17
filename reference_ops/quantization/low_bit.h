#pragma once

#include "reference_ops/core/node.h"
#include "reference_ops/primitives/matrices/packed_weights.h"

// Matrix products whose right operand stays packed.
namespace assay {

struct LowBitProduct {
  PackedWeights weights;
  // Whether the right operand's columns are the lines of the weights, as they are everywhere but in training.
  bool transposed = true;

  Shape shape(const Tensor& left) const;
  // `bias` may be null.
  Tensor operator()(Tensor result, const Tensor& left, const Tensor* bias = nullptr) const;
};

// Empty where the node has no weights, which stands for a projection that is left out.
std::optional<LowBitProduct> mat_mul_n_bits_product(const Node& node);
LowBitProduct mat_mul_bnb4_product(const Node& node);

// The first `count` codes of `bits` bits along the last axis of `bytes`, as elements of `type`.
Tensor unpack_codes(const Tensor& bytes, int bits, int64_t count, ElementType type = ElementType::kUint8);

// Attribute 'block_size', with a note unless it is one that onnxruntime allows.
int64_t read_block_size(const Node& node);

}  // namespace assay
