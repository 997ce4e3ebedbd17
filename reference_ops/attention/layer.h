#pragma once

#include "reference_ops/attention/mask.h"
#include "reference_ops/composites/steps.h"

// The one scaled dot-product attention. Each operator reads its node into an AttentionLayer, from which `attend` gives
// the outputs and the rule in attention_bounds.cpp their bounds.
namespace assay {

inline constexpr int kScoresOutput = 3;

// What the scores go through, in the order of Attention's `qk_matmul_output_mode`.
enum class ScoreStage { kProduct, kCapped, kMasked, kProbabilities };

struct AttentionLayer {
  // The counts of heads matter only for operands of rank 3. Keys and values include those of the cache.
  AttentionLayer(Tracked all_queries, Tracked all_keys, Tracked all_values, int64_t query_heads, int64_t shared_heads);

  Tracked queries, keys, values;
  DotProductAttention products;
  AttentionMask mask;
  // Empty, or for each head the score of one more key, whose value is zero.
  std::vector<double> sinks;
  ElementType softmax_type = ElementType::kUndefined;  // where the model names one

  // Outputs 1 and 2.
  std::vector<Tracked> presents;
  // The scores in output 3, if the node has it.
  std::optional<ScoreStage> shown;

  // What only the vendor's operators leave open.
  bool blind_queries_are_open = false;
  // Shown before the softmax for a key that causality, the window or padding hides.
  std::optional<double> hidden_score;
  // Empty, or for each batch entry the rows of the output, and of the presents, that are not padding.
  Ints real_queries, real_cache_rows;
};

void attend(Node& node, const AttentionLayer& layer);

// Replaces scores with their softmax, and gives the share of it that goes to the head's sink.
double softmax_with_sink(const AttentionLayer& layer, int64_t head, std::span<double> scores);

using LayerReader = AttentionLayer (*)(const Steps&);

template <LayerReader kRead>
void attention_kernel(Node& node) {
  attend(node, kRead(Steps(node)));
}

// Attention, and FlexAttention without graphs.
AttentionLayer read_attention(const Steps& steps);
// Those of com.microsoft.
AttentionLayer read_group_query_attention(const Steps& steps);
AttentionLayer read_multi_head_attention(const Steps& steps);
AttentionLayer read_projecting_attention(const Steps& steps);
AttentionLayer read_quantized_attention(const Steps& steps);

}  // namespace assay
