#pragma once

#include "reference_ops/attention/dot_product.h"

namespace assay {

// All that keeps Attention's queries from keys: `attn_mask`, causality, the window and the padding of a cache.
class AttentionMask {
 public:
  AttentionMask(const Node& node, const Shape& score_shape);

  // The keys that are not padding.
  KeyRange real_keys(int64_t entry) const { return {0, real_lengths_.empty() ? key_count_ : real_lengths_[entry]}; }
  // Those of them that causality and the window leave to at least one query of a block.
  KeyRange visible_keys(const QueryBlock& block) const;
  bool is_banded() const { return behind_ >= 0 || ahead_ >= 0; }

  // Adds the bias to the scores that one query gives the keys of `range`. False if it is minus infinity throughout.
  bool apply(const QueryBlock& query, KeyRange range, std::span<double> scores) const;

 private:
  void read_given_mask(const Node& node, const Shape& score_shape);

  int64_t query_count_, key_count_, past_length_;
  int64_t behind_, ahead_;  // how far a query sees from its own position; negative where there is no bound
  Ints real_lengths_;
  std::optional<Tensor> given_;
  Ints given_strides_;
  int64_t given_length_;  // keys beyond it are masked
};

}  // namespace assay
