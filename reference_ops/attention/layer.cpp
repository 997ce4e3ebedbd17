#include "reference_ops/attention/layer.h"

#include <algorithm>
#include <atomic>

#include "reference_ops/attention/tiles.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

void show_scores(const AttentionLayer& layer, const ScoreRow& row, Tensor& shown) {
  const int64_t offset = layer.products.score_offset(row.query);
  if (!layer.hidden_score) return write(row.scores, shown, offset);
  const KeyRange visible = layer.mask.visible_keys(row.query);
  std::vector<double> scores(row.scores.size(), *layer.hidden_score);
  std::ranges::copy(row.scores.subspan(visible.first, visible.size()), scores.begin() + visible.first);
  write(std::span(scores), shown, offset);
}

}  // namespace

AttentionLayer::AttentionLayer(Tracked all_queries, Tracked all_keys, Tracked all_values, int64_t query_heads,
                               int64_t shared_heads)
    : queries(std::move(all_queries)),
      keys(std::move(all_keys)),
      values(std::move(all_values)),
      products({queries.value, query_heads}, {keys.value, shared_heads}, {values.value, shared_heads}),
      mask(products.score_shape()) {}

double softmax_with_sink(const AttentionLayer& layer, int64_t head, std::span<double> scores) {
  if (layer.sinks.empty()) {
    softmax_lane(scores, scores);
    return 0;
  }
  std::vector<double> all(scores.begin(), scores.end());
  all.push_back(layer.sinks[head]);
  softmax_lane(all, all);
  std::copy_n(all.begin(), scores.size(), scores.begin());
  return all.back();
}

// Y = softmax(mask(cap(scale * Q K'))) V. A query that sees no key gives zeros.
void attend(Node& node, const AttentionLayer& layer) {
  const DotProductAttention& products = layer.products;
  Tensor shown = layer.shown ? node.allocate(products.queries.tensor.type(), products.score_shape()) : Tensor();
  std::atomic<bool> met_blind_query = false;
  const auto weigh = [&](const ScoreRow& row) {
    const auto reach = [&](ScoreStage stage) {
      if (stage == layer.shown) show_scores(layer, row, shown);
    };
    reach(ScoreStage::kProduct);
    products.cap(row.scores);
    reach(ScoreStage::kCapped);
    const bool sees_any = layer.mask.apply(row.query, row.keys, row.scores);
    reach(ScoreStage::kMasked);
    const std::span weights = row.used.first(sees_any ? row.used.size() : 0);
    softmax_with_sink(layer, row.query.head, weights);
    std::fill(row.scores.begin(), weights.begin(), 0);
    std::fill(weights.end(), row.scores.end(), 0);
    reach(ScoreStage::kProbabilities);
    if (!sees_any) met_blind_query = true;
    return sees_any;
  };
  Heads y = products.queries.allocate_like(node, products.values.size);
  mix_values(products, layer.mask, layer.shown.has_value(), weigh, y);

  node.output(0, y.tensor);
  for (int i = 0; i < std::ssize(layer.presents); ++i) node.output(1 + i, layer.presents[i].value);
  if (layer.shown) node.output(kScoresOutput, std::move(shown));
  if (met_blind_query && layer.blind_queries_are_open)
    node.unspecified("a query whose keys are all masked gives zeros");
  if (layer.hidden_score) node.unspecified(text("the score of a masked key is given as ", *layer.hidden_score));
}

}  // namespace assay
