#include <algorithm>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/normalization/layers.h"
#include "reference_ops/normalization/parameters.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/quantization/products.h"

// EmbedLayerNormalization and its quantized form: the normalized sum of each token's embeddings.
namespace assay {
namespace {

enum EmbeddingInput : uint8_t {
  kWordIds,
  kSegmentIds,
  kWordTable,
  kPositionTable,
  kSegmentTable,
  kGamma,
  kBeta,
  kTokenMask,
  kPositionIds,
};

// In the quantized form, inputs kWordTable to kBeta have their scales and zero points this many inputs later.
constexpr int kToScale = 6, kToZeroPoint = 11;

// Takes what was read from an input to real values.
using Decoder = Tracked (*)(const Steps&, int input, const Tracked& stored);

Tracked as_stored(const Steps&, int, const Tracked& stored) { return stored; }

Tracked dequantized_embedding(const Steps& steps, int input, const Tracked& codes) {
  const Node& node = steps.node();
  const Tensor zero_point = per_tensor(node.input(input + kToZeroPoint), "zero_point");
  const Shape scalar = per_tensor(node.input(input + kToScale), "scale").shape();
  return steps.product({centred(codes.value, zero_point)}, reshaped(steps.input(input + kToScale), scalar));
}

LayerNorm read_embeddings(const Steps& steps, const std::optional<Tensor>& position_ids, Decoder decode) {
  const Node& node = steps.node();
  const Shape& tokens = node.input(kWordIds).shape();
  require(tokens.size() == 2, "input 'input_ids' must have rank 2, not shape ", tokens);
  const bool has_segments = has_both_inputs(node, kSegmentIds, "segment_ids", kSegmentTable, "segment_embedding");
  const int64_t width = node.input(kWordTable).dim(-1);
  const auto embed = [&](int table, const Tensor& ids, std::string_view name) {
    require(node.input(table).rank() == 2 && node.input(table).dim(1) == width, "input ", table, " has shape ",
            node.input(table).shape(), ", but must be a matrix of ", width, " columns");
    require(ids.shape() == tokens || (table == kPositionTable && ids.shape() == Shape{1, tokens[1]}),
            wrong_shape(name, ids.shape(), tokens));
    const Tracked rows = looked_up(steps.input(table), to_integers(ids), name);
    return decode(steps, table, reshaped(rows, joined(ids.shape(), {width})));
  };
  require(position_ids || tokens[1] <= node.input(kPositionTable).dim(0), "there are ", tokens[1], " tokens, but only ",
          node.input(kPositionTable).dim(0), " position embeddings");
  std::vector<Tracked> terms = {
      embed(kWordTable, node.input(kWordIds), "input_ids"),
      embed(kPositionTable, position_ids ? *position_ids : make_vector(count_up(tokens[1])).reshaped({1, tokens[1]}),
            "position_ids")};
  if (has_segments) terms.push_back(embed(kSegmentTable, node.input(kSegmentIds), "segment_ids"));
  const auto vector = [&](int input) {
    parameter(node, input, {width});
    return decode(steps, input, {node.input(input).reshaped({width})}).value;
  };
  return {.x = steps.sum(terms),
          .scale = vector(kGamma),
          .bias = vector(kBeta),
          .centre = Centre::kMean,
          .epsilon = node.real("epsilon"),
          .x_output = 2};
}

// The number of words in each sequence; zeros where there is no mask.
Tensor mask_index(const Node& node) {
  const Shape& tokens = node.input(kWordIds).shape();
  Array<int64_t> words(ElementType::kInt32, {tokens[0]}), first_zeros(ElementType::kInt32, {tokens[0]});
  if (!node.has_input(kTokenMask)) return words;
  const Array<const int64_t> mask = widen<int64_t>(shaped_input(node, kTokenMask, "mask", tokens));
  for (int64_t entry = 0; entry < tokens[0]; ++entry) {
    const std::span row = mask.span(entry * tokens[1], tokens[1]);
    words[entry] = std::ranges::count(row, 1);
    first_zeros[entry] = std::ranges::find(row, 0) - row.begin();
  }
  if (std::ranges::equal(words, first_zeros)) return words;
  return node.reading(2,
                      "the mask has a 0 before its last 1; 'mask_index' is the number of ones, not the position of the "
                      "first 0") == 0
             ? words
             : first_zeros;
}

template <NormReader kRead>
void embedding_kernel(Node& node) {
  layer_norm_kernel<kRead>(node);
  if (node.wants_output(1)) node.output(1, mask_index(node));
}

const Family kEmbeddings("normalization", [](Registry& registry) {
  registry.add("com.microsoft.EmbedLayerNormalization", 1, embedding_kernel<read_embedding_norm>);
  registry.add("com.microsoft.QEmbedLayerNormalization", 1, embedding_kernel<read_quantized_embedding_norm>);
  const IndexInput words{kWordIds, kWordTable}, segments{kSegmentIds, kSegmentTable};
  registry.declare({"com.microsoft.EmbedLayerNormalization"},
                   {.weights = {kWordTable, kPositionTable, kSegmentTable, kGamma, kBeta},
                    .indices = {words, segments, {kPositionIds, kPositionTable}},
                    .lengths = {kTokenMask},
                    .positions = {kPositionIds}});
  registry.declare({"com.microsoft.QEmbedLayerNormalization"},
                   {.weights = {2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17},
                    .indices = {words, segments},
                    .lengths = {kTokenMask}});
});

}  // namespace

LayerNorm read_embedding_norm(const Steps& steps) {
  const Node& node = steps.node();
  return read_embeddings(steps, node.has_input(kPositionIds) ? std::optional(node.input(kPositionIds)) : std::nullopt,
                         as_stored);
}

LayerNorm read_quantized_embedding_norm(const Steps& steps) {
  return read_embeddings(steps, std::nullopt, dequantized_embedding);
}

}  // namespace assay
