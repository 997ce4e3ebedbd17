#pragma once

#include "reference_ops/attention/heads.h"

// The two matrix products of scaled dot-product attention, a tile of the scores at a time.
namespace assay {

// Keys [first, last).
struct KeyRange {
  int64_t first, last;

  int64_t size() const { return last - first; }
};

// Neighbouring queries of one head.
struct QueryBlock {
  QueryBlock row(int64_t i) const { return {entry, head, first + i, 1}; }

  int64_t entry, head, first, rows;
};

class DotProductAttention {
 public:
  // With the default scale and no cap.
  DotProductAttention(Heads all_queries, Heads all_keys, Heads all_values);

  // [batch, query heads, queries, keys]
  Shape score_shape() const { return {queries.batch, queries.heads, queries.length, keys.length}; }
  // Where a block's rows start in a tensor of that shape.
  int64_t score_offset(const QueryBlock& block) const {
    return ((block.entry * queries.heads + block.head) * queries.length + block.first) * keys.length;
  }
  // The head of keys and values that a block's queries attend to.
  int64_t shared_head(const QueryBlock& block) const { return block.head / group_; }

  // Writes `block.rows` rows of `range.size()` scaled products, from `offset` on.
  void score(const QueryBlock& block, KeyRange range, Tensor& scores, int64_t offset) const;
  // Applies `softcap`, unless it is 0.
  void cap(std::span<double> scores) const;
  // Writes the block's rows of `result`: the values of `range` under `weights`.
  void mix(const QueryBlock& block, KeyRange range, const Matrix& weights, Heads& result) const;

  Heads queries, keys, values;
  double scale;
  double softcap = 0;

 private:
  int64_t group_;
};

}  // namespace assay
