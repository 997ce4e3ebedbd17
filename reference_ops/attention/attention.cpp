#include <algorithm>
#include <cmath>

#include "reference_ops/attention/dot_product.h"
#include "reference_ops/attention/mask.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

constexpr int kScoresOutput = 3;

// In the order of `qk_matmul_output_mode`.
enum class Stage { kProduct, kCapped, kMasked, kProbabilities };

bool is_finite(const Tensor& tensor) {
  if (tensor.size() == 0) return true;
  const Lanes rows(tensor.shape(), tensor.rank() - 1);
  const Array<double> totals(map_lanes<double, double>(
      Tensor(ElementType::kFloat64, {rows.count()}), tensor, rows,
      [](int64_t, std::span<const double> row, std::span<double> total) { total[0] = sum(row); }));
  return std::isfinite(sum(totals.span()));
}

// Gives Y, and hands over the scores at the chosen stage if the node wants them.
Tensor attend(Node& node, const DotProductAttention& products) {
  const AttentionMask mask(node, products.score_shape());
  const int64_t mode = node.integer_or("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode <= 3, "attribute 'qk_matmul_output_mode' is ", mode, ", not 0, 1, 2 or 3");
  const bool shows = node.wants_output(kScoresOutput);
  Tensor shown = shows ? node.allocate(products.queries.tensor.type(), products.score_shape()) : Tensor();
  Heads y = products.queries.allocate_like(node, products.values.size);
  // Keys that a whole block cannot see may be left out, unless masking would turn an infinity among them into NaN.
  const bool skips = mask.is_banded() && products.queries.length > QueryBlock::kMostRows &&
                     is_finite(products.queries.tensor) && is_finite(products.keys.tensor) &&
                     is_finite(products.values.tensor);

  const auto attend_block = [&](const QueryBlock& block) {
    const KeyRange used = skips ? mask.visible_keys(block) : mask.real_keys(block.entry);
    const KeyRange scored = shows ? KeyRange{0, products.keys.length} : used;
    Array<double> scores(Tensor(ElementType::kFloat64, {block.rows, scored.size()}));
    products.score(block, scored, scores, 0);
    Ints blind_queries;
    for (int64_t i = 0; i < block.rows; ++i) {
      const QueryBlock query{block.entry, block.head, block.first + i, 1};
      const std::span row = scores.span(i * scored.size(), scored.size());
      const auto reach = [&](Stage stage) {
        if (shows && stage == static_cast<Stage>(mode)) write(row, shown, products.score_offset(query));
      };
      reach(Stage::kProduct);
      products.cap(row);
      reach(Stage::kCapped);
      const bool sees_any = mask.apply(query, scored, row);
      reach(Stage::kMasked);
      const std::span weights = row.subspan(used.first - scored.first, sees_any ? used.size() : 0);
      softmax_lane(weights, weights);
      std::fill(row.begin(), weights.begin(), 0);
      std::fill(weights.end(), row.end(), 0);
      reach(Stage::kProbabilities);
      if (!sees_any) blind_queries.push_back(query.first);
    }
    products.mix(block, used, {&scores, used.first - scored.first, scored.size(), 1}, y);
    // Weights of zero are not enough where a value is infinite.
    for (const int64_t query : blind_queries) {
      write(Array<double>(Shape{y.size}).span(), y.tensor, y.offset(block.entry, block.head, query));
    }
  };
  if (y.tensor.size() > 0 || shown.size() > 0) products.for_each_block(attend_block);
  if (shows) node.output(kScoresOutput, std::move(shown));
  return y.tensor;
}

void attention(Node& node) {
  const DotProductAttention products(node);
  node.output(0, attend(node, products));
  if (node.wants_output(1)) node.output(1, products.keys.unpacked());
  if (node.wants_output(2)) node.output(2, products.values.unpacked());
}

// Runs the graph `name`, if the node has it, on the whole of the scores.
Tensor modified(const Node& node, std::string_view name, const Tensor& scores) {
  if (!node.has(name)) return scores;
  const Subgraph& graph = node.graph(name);
  require(graph.inputs.size() == 1 && graph.outputs.size() == 1, "graph '", name,
          "' must have one input and one output");
  const Value result = node.run(graph, {scores})[0];
  require(result.tensor().shape() == scores.shape() && result.tensor().type() == scores.type(), "graph '", name,
          "' gives ", result, " for ", Value(scores));
  return result.tensor();
}

void flex_attention(Node& node) {
  for (int i = 0; i < 3; ++i) {
    require(node.input(i).rank() == 4, "input ", i, " must have rank 4, not shape ", node.input(i).shape());
  }
  const DotProductAttention products(node);
  if (!node.has("score_mod") && !node.has("prob_mod")) return node.output(attend(node, products));

  const ElementType type = products.softmax_type != ElementType::kUndefined ? products.softmax_type
                           : node.input(0).type() == ElementType::kFloat64  ? ElementType::kFloat64
                                                                            : ElementType::kFloat32;
  // Only what a graph will see is rounded.
  const auto room_for = [&](std::string_view graph) {
    return node.allocate(node.has(graph) ? type : ElementType::kFloat64, products.score_shape());
  };
  const KeyRange all{0, products.keys.length};
  Tensor scores = room_for("score_mod");
  if (scores.size() > 0) {
    products.for_each_block(
        [&](const QueryBlock& block) { products.score(block, all, scores, products.score_offset(block)); });
  }
  scores = modified(node, "score_mod", scores);
  scores = map_lanes<double, double>(
      room_for("prob_mod"), scores, Lanes(scores.shape(), 3),
      [](int64_t, std::span<const double> in, std::span<double> out) { softmax_lane(in, out); });
  scores = modified(node, "prob_mod", scores);
  Heads y = products.queries.allocate_like(node, products.values.size);
  if (y.tensor.size() > 0) {
    products.for_each_block([&](const QueryBlock& block) {
      products.mix(block, all, Matrix::row_major(scores, products.score_offset(block), all.size()), y);
    });
  }
  node.output(y.tensor);
}

const Family kAttention("attention", [](Registry& registry) {
  registry.add("Attention", 23, attention);
  registry.add("ai.onnx.preview.FlexAttention", 1, flex_attention);
  registry.declare({"Attention"}, {.lengths = {6}, .caches = {4, 5}, .heads_attribute = "q_num_heads"});
});

}  // namespace
}  // namespace assay
