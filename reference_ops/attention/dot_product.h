#pragma once

#include "reference_ops/attention/heads.h"

// The two matrix products of scaled dot-product attention, a tile of the scores at a time.
namespace assay {

inline constexpr int kMaskInput = 3;
inline constexpr int kPastKeyInput = 4;
inline constexpr int kPastValueInput = 5;
inline constexpr int kRealLengthsInput = 6;

// Keys [first, last).
struct KeyRange {
  int64_t first, last;

  int64_t size() const { return last - first; }
};

// Neighbouring queries of one head.
struct QueryBlock {
  static constexpr int64_t kMostRows = 128;

  int64_t entry, head, first, rows;
};

class DotProductAttention {
 public:
  // Reads Q, K and V, and puts the cache, if there is one, before the last two.
  explicit DotProductAttention(const Node& node);

  // [batch, query heads, queries, keys]
  Shape score_shape() const { return {queries.batch, queries.heads, queries.length, keys.length}; }
  // Where a block's rows start in a tensor of that shape.
  int64_t score_offset(const QueryBlock& block) const {
    return ((block.entry * queries.heads + block.head) * queries.length + block.first) * keys.length;
  }

  // On several threads at once.
  void for_each_block(FunctionRef<void(const QueryBlock&)> visit) const;
  // Writes `block.rows` rows of `range.size()` scaled products, from `offset` on.
  void score(const QueryBlock& block, KeyRange range, Tensor& scores, int64_t offset) const;
  // Applies `softcap`, if the node has one.
  void cap(std::span<double> scores) const;
  // Writes the block's rows of `result`: the values of `range` under `weights`.
  void mix(const QueryBlock& block, KeyRange range, const Matrix& weights, Heads& result) const;

  Heads queries, keys, values;
  ElementType softmax_type;  // undefined where the model names none
  double scale;
  double softcap;

 private:
  int64_t group_;
};

}  // namespace assay
