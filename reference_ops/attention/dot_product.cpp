#include "reference_ops/attention/dot_product.h"

#include <algorithm>

#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Keys or values, after those of the cache.
Heads with_past(const Node& node, int input, int past_input) {
  require(node.has_input(kPastKeyInput) == node.has_input(kPastValueInput),
          "inputs 'past_key' and 'past_value' must be given together");
  Heads fresh = read_heads(node, input, "kv_num_heads");
  if (!node.has_input(past_input)) return fresh;
  return {concatenate({node.input(past_input), fresh.unpacked()}, 2), fresh.heads};
}

}  // namespace

DotProductAttention::DotProductAttention(const Node& node)
    : queries(read_heads(node, 0, "q_num_heads")),
      keys(with_past(node, 1, kPastKeyInput)),
      values(with_past(node, 2, kPastValueInput)),
      softmax_type(node.flag("softmax_precision") ? element_type_from_number(node.integer("softmax_precision"))
                                                  : ElementType::kUndefined),
      scale(node.real_or("scale", default_scale(queries))),
      softcap(node.real_or("softcap", 0)),
      group_(group_size(queries, keys, values)) {
  require(node.input(1).dim(-2) == node.input(2).dim(-2), "inputs 'K' and 'V' differ in length");
  require(softmax_type == ElementType::kUndefined || is_floating(softmax_type), "attribute 'softmax_precision' is ",
          softmax_type, ", not a floating type");
  element_count(score_shape());  // offsets into the scores must not overflow
}

void DotProductAttention::for_each_block(FunctionRef<void(const QueryBlock&)> visit) const {
  const int64_t per_head = ceil_divide(queries.length, QueryBlock::kMostRows);
  const double cost = 1.0 * std::min(queries.length, QueryBlock::kMostRows) * keys.length * (4 + queries.size / 8.0) +
                      1.0 * keys.length * queries.size;
  parallel_for(queries.batch * queries.heads * per_head, static_cast<int64_t>(std::min(cost, 1e9)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t first = i % per_head * QueryBlock::kMostRows;
                   visit({i / per_head / queries.heads, i / per_head % queries.heads, first,
                          std::min(QueryBlock::kMostRows, queries.length - first)});
                 }
               });
}

void DotProductAttention::score(const QueryBlock& block, KeyRange range, Tensor& scores, int64_t offset) const {
  multiply({block.rows, queries.size, range.size(), queries.matrix(block.entry, block.head, block.first),
            keys.matrix(block.entry, block.head / group_, range.first).transposed(), nullptr, scale},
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
      {block.rows, range.size(), values.size, weights, values.matrix(block.entry, block.head / group_, range.first)},
      result.tensor, result.offset(block.entry, block.head, block.first), result.position_stride());
}

}  // namespace assay
