#pragma once

#include "reference_ops/composites/tracked.h"
#include "reference_ops/core/node.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {

// A tensor of vectors, one for each batch entry, head and position. It has the shape [batch, heads, length, size] or,
// packed, [batch, length, heads * size].
struct Heads {
  // `packed_heads` counts only for a packed tensor, and must divide its last dimension.
  Heads(Tensor elements, int64_t packed_heads);

  bool is_packed() const { return tensor.rank() == 3; }
  int64_t position_stride() const { return is_packed() ? heads * size : size; }
  int64_t offset(int64_t entry, int64_t head, int64_t position) const {
    return entry * heads * length * size + head * (is_packed() ? size : length * size) + position * position_stride();
  }
  // A row for each position from `first` on.
  Matrix matrix(int64_t entry, int64_t head, int64_t first) const {
    return {&tensor, offset(entry, head, first), position_stride(), 1};
  }

  Tensor unpacked() const;
  // Room for a result of the same type and layout, with vectors of another size.
  Heads allocate_like(const Node& node, int64_t vector_size) const;

  Tensor tensor;
  int64_t batch, heads, length, size;
};

// Input `i`, whose number of heads, if it is packed, is in the attribute `count_name`.
Heads read_heads(const Node& node, int i, std::string_view count_name);

// [batch, length, heads * size] as [batch, heads, length, size]. What has that rank already stays as it is.
Tracked unpacked(const Tracked& x, int64_t heads);

// Checks queries, keys and values against each other, and gives how many query heads share a key and value head.
int64_t group_size(const Heads& queries, const Heads& keys, const Heads& values);

// The scale where the model gives none.
double default_scale(const Heads& queries);
// Attribute 'scale' of the operators in which 0 stands for the default.
double scale_or_default(const Node& node, const Heads& queries);

// The length of inputs 'past_key' and 'past_value', which follows it; 0 where the node has neither.
int64_t cached_length(const Node& node, int past_key_input);

}  // namespace assay
