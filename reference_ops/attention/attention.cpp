#include "reference_ops/attention/layer.h"
#include "reference_ops/attention/tiles.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

constexpr int kMaskInput = 3;
constexpr int kPastKeyInput = 4;
constexpr int kPastValueInput = 5;
constexpr int kRealLengthsInput = 6;

// Keys or values, after those of the cache.
Tracked with_past(const Steps& steps, int input, int past_input) {
  const int64_t heads = read_heads(steps.node(), input, "kv_num_heads").heads;
  if (!steps.node().has_input(past_input)) return steps.input(input);
  return concatenated(steps.input(past_input), unpacked(steps.input(input), heads), 2);
}

int64_t window_size(const Node& node, std::string_view name) {
  const int64_t size = node.integer_or(name, -1);
  require(size >= -1, "attribute '", name, "' is ", size, ", but must be at least -1");
  return size;
}

// The queries are the last of the real keys of an external cache, and follow those of an internal one.
std::vector<AttentionMask::Placement> query_placements(const Node& node, const DotProductAttention& products) {
  const int64_t keys = products.keys.length;
  if (!node.has_input(kRealLengthsInput)) return {{keys, keys - node.input(1).dim(-2)}};
  require(!node.has_input(kPastKeyInput), "input 'nonpad_kv_seqlen' cannot be used with 'past_key'");
  const Ints lengths = node.input_integers(kRealLengthsInput);
  require(std::ssize(lengths) == products.keys.batch, "input 'nonpad_kv_seqlen' has ", lengths.size(),
          " entries for a batch of ", products.keys.batch);
  std::vector<AttentionMask::Placement> placements;
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= keys, "input 'nonpad_kv_seqlen' holds ", length, ", but there are ", keys,
            " keys");
    placements.push_back({length, length - products.queries.length});
  }
  return placements;
}

void read_given_mask(const Steps& steps, AttentionLayer& layer) {
  const Node& node = steps.node();
  Tensor mask = steps.input(kMaskInput).value;
  if (is_integer(mask.type()) &&
      node.reading(2, "an integer mask is added to the scores, like a floating-point mask") == 1)
    mask = converted(mask, ElementType::kBool);
  const bool may_be_short = node.version() >= 24;
  int64_t columns = layer.products.keys.length;
  if (mask.rank() > 0 && mask.dim(-1) < columns && (may_be_short || mask.dim(-1) != 1)) {
    columns = mask.dim(-1);
    if (!may_be_short) node.deviation("the mask is shorter than the keys, which this version does not allow");
    if (columns == 1 && node.reading(2, "a mask whose last dimension is 1 is padded, not broadcast") == 1)
      columns = layer.products.keys.length;
  }
  layer.mask.add(mask, columns);
}

// Runs the graph `name`, if the node has it, on the whole of the scores.
Tensor modified(const Node& node, std::string_view name, const Tensor& scores) {
  if (!node.has(name)) return scores;
  const Subgraph& graph = node.graph(name);
  require(graph.inputs.size() == 1 && graph.outputs.size() == 1, "graph '", name,
          "' must have one input and one output");
  const Value result = node.run(graph, {scores})[0];
  require(result.tensor().shape() == scores.shape() && result.tensor().type() == scores.type(), "graph '", name,
          "' returns ", result, ", but must keep the type and shape of its input, ", Value(scores));
  return result.tensor();
}

void flex_attention(Node& node) {
  for (int i = 0; i < 3; ++i) {
    require(node.input(i).rank() == 4, "input ", i, " must have rank 4, not shape ", node.input(i).shape());
  }
  const AttentionLayer layer = read_attention(Steps(node));
  if (!node.has("score_mod") && !node.has("prob_mod")) return attend(node, layer);

  const DotProductAttention& products = layer.products;
  const ElementType type = layer.softmax_type != ElementType::kUndefined   ? layer.softmax_type
                           : node.input(0).type() == ElementType::kFloat64 ? ElementType::kFloat64
                                                                           : ElementType::kFloat32;
  // Only what a graph will see is rounded.
  const auto room_for = [&](std::string_view graph) {
    return node.allocate(node.has(graph) ? type : ElementType::kFloat64, products.score_shape());
  };
  Tensor scores = room_for("score_mod");
  for_each_tile(products, layer.mask, true, [&](const Tile& tile) {
    products.score(tile.queries, tile.scored, scores, products.score_offset(tile.queries));
  });
  scores = modified(node, "score_mod", scores);
  scores = map_lanes<double, double>(
      room_for("prob_mod"), scores, Lanes(scores.shape(), 3),
      [](int64_t, std::span<const double> in, std::span<double> out) { softmax_lane(in, out); });
  scores = modified(node, "prob_mod", scores);
  Heads y = products.queries.allocate_like(node, products.values.size);
  for_each_tile(products, layer.mask, false, [&](const Tile& tile) {
    products.mix(tile.queries, tile.used,
                 Matrix::row_major(scores, products.score_offset(tile.queries), tile.used.size()), y);
  });
  node.output(y.tensor);
}

const Family kAttention("attention", [](Registry& registry) {
  registry.add("Attention", 23, attention_kernel<read_attention>);
  registry.add("ai.onnx.preview.FlexAttention", 1, flex_attention);
  registry.declare({"Attention"}, {.lengths = {6}, .caches = {4, 5}, .heads_attribute = "q_num_heads"});
});

}  // namespace

AttentionLayer read_attention(const Steps& steps) {
  const Node& node = steps.node();
  const int64_t query_heads = read_heads(node, 0, "q_num_heads").heads;
  has_both_inputs(node, kPastKeyInput, "past_key", kPastValueInput, "past_value");
  Tracked keys = with_past(steps, 1, kPastKeyInput), values = with_past(steps, 2, kPastValueInput);
  const int64_t shared_heads = node.integer_or("kv_num_heads", 0);
  AttentionLayer layer(steps.input(0), std::move(keys), std::move(values), query_heads, shared_heads);
  require(node.input(1).dim(-2) == node.input(2).dim(-2), "inputs 'K' and 'V' differ in length");
  layer.products.scale = node.real_or("scale", layer.products.scale);
  layer.products.softcap = node.real_or("softcap", 0);
  if (node.flag("softmax_precision")) layer.softmax_type = floating_type_attribute(node, "softmax_precision");

  const int64_t behind = window_size(node, "left_window_size"), ahead = window_size(node, "right_window_size");
  layer.mask.limit(behind, node.flag("is_causal") ? 0 : ahead);
  if (node.has_input(kMaskInput)) read_given_mask(steps, layer);
  layer.mask.place(query_placements(node, layer.products));

  const int64_t mode = integer_between(node, "qk_matmul_output_mode", 0, 3, 0);
  if (node.wants_output(kScoresOutput)) layer.shown = static_cast<ScoreStage>(mode);
  if (node.wants_output(1) || node.wants_output(2)) {
    layer.presents = {unpacked(layer.keys, shared_heads), unpacked(layer.values, shared_heads)};
  }
  return layer;
}

}  // namespace assay
