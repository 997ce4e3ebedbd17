#include "reference_ops/attention/dot_product.h"

#include "reference_ops/primitives/functions/elementary.h"

namespace assay {

DotProductAttention::DotProductAttention(Heads all_queries, Heads all_keys, Heads all_values)
    : queries(std::move(all_queries)),
      keys(std::move(all_keys)),
      values(std::move(all_values)),
      scale(default_scale(queries)),
      group_(group_size(queries, keys, values)) {
  element_count(score_shape());  // offsets into the scores must not overflow
}

void DotProductAttention::score(const QueryBlock& block, KeyRange range, Tensor& scores, int64_t offset) const {
  multiply({block.rows, queries.size, range.size(), queries.matrix(block.entry, block.head, block.first),
            keys.matrix(block.entry, shared_head(block), range.first).transposed(), nullptr, scale},
           scores, offset, range.size());
}

void DotProductAttention::cap(std::span<double> scores) const {
  if (softcap == 0) return;
  for (double& score : scores) score /= softcap;
  math::tanh(scores.data(), scores.data(), std::ssize(scores));
  for (double& score : scores) score *= softcap;
}

void DotProductAttention::mix(const QueryBlock& block, KeyRange range, const Matrix& weights, Heads& result) const {
  multiply(
      {block.rows, range.size(), values.size, weights, values.matrix(block.entry, shared_head(block), range.first)},
      result.tensor, result.offset(block.entry, block.head, block.first), result.position_stride());
}

}  // namespace assay
