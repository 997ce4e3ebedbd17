#pragma once

#include "reference_ops/composites/steps.h"

// Rotary position embedding: pairs of each head's elements turn by angles that depend on the token's position.
namespace assay {

struct Rotation {
  Tracked cosines, sines;  // [batch, length, pairs]
  bool interleaved;        // whether a pair is two neighbours, or one element from each half of those that turn
};

// How many pairs of a head turn: half of attribute 'rotary_embedding_dim', or else all.
int64_t rotated_pairs(const Node& node, int64_t head_size);

// The rows of the inputs 'cos_cache' and 'sin_cache' for `positions`, which has the shape [batch, length].
Rotation rotation_from_tables(const Tracked& cosines, const Tracked& sines, const Ints& positions, const Shape& tokens,
                              bool interleaved);

// `x` is laid out as in Heads. The result, stored as `storage`, has errors that leave out its own last rounding.
Tracked rotated(const Steps& steps, const Tracked& x, int64_t heads, const Rotation& rotation,
                ElementType storage = ElementType::kFloat64);

// RotaryEmbedding, and that of com.microsoft.
Tracked rotary_embedding(const Steps& steps);
Tracked vendor_rotary_embedding(const Steps& steps);

}  // namespace assay
