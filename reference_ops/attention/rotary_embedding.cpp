#include "reference_ops/attention/heads.h"
#include "reference_ops/attention/rotation.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

ElementType result_storage(const Node& node) { return node.allocate(node.input(0).type(), {0}).storage(); }

// The cosines or sines of input `i` for each token: [batch, length, pairs].
Tracked per_token(const Steps& steps, int i, const Heads& x, int64_t pairs) {
  constexpr int kPositionsInput = 3;
  const Node& node = steps.node();
  const Tensor& cache = node.input(i);
  require(cache.rank() > 0 && cache.dim(-1) == pairs, "input ", i, " has shape ", cache.shape(),
          ", but its last dimension must be ", pairs, ", half of the rotary dimension");
  Tracked rows = steps.input(i);
  if (node.has_input(kPositionsInput)) {
    require(cache.rank() == 2, "with 'position_ids', input ", i, " must have rank 2, not shape ", cache.shape());
    Ints positions = to_integers(node.input(kPositionsInput));
    for (int64_t& position : positions) position = normalize_index(position, cache.dim(0));
    rows = reshaped(looked_up(rows, positions, "position_ids"), joined(node.input(kPositionsInput).shape(), {pairs}));
  }
  const Shape shape = {x.batch, x.length, pairs};
  require(rows.value.rank() == 3 && rows.value.dim(1) == x.length, "the cosines or sines have shape ",
          rows.value.shape(), ", but need ", shape);
  if (rows.value.shape() != shape)
    node.deviation("the positions have a batch size of 1, and are broadcast to the whole batch");
  return moved([&](const Tensor& t) { return broadcast_to(t, shape); }, rows);
}

// Without `num_heads`, the width of the tables says how many heads lie side by side.
Heads vendor_heads(const Node& node) {
  const Tensor& x = node.input(0);
  if (x.rank() != 3 || node.flag("num_heads")) return read_heads(node, 0, "num_heads");
  require(!node.flag("rotary_embedding_dim"), "attribute 'rotary_embedding_dim' needs 'num_heads'");
  const int64_t size = checked_multiply(2, node.input(2).dim(-1));
  require(size > 0 && x.dim(2) > 0 && x.dim(2) % size == 0, "an input of shape ", x.shape(),
          " cannot be split into heads of size ", size, ", twice the width of 'cos_cache'");
  return {x, x.dim(2) / size};
}

// A single number is the position of every entry's first token.
Ints vendor_positions(const Node& node, const Shape& tokens) {
  const Tensor& given = node.input(1);
  if (given.size() == 1 && given.rank() <= 1) {
    const int64_t first = to_integers(given)[0];
    Ints positions(element_count(tokens));
    for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = checked_add(first, i % tokens[1]);
    return positions;
  }
  require(given.rank() == 2 && given.dim(1) == tokens[1], "input 'position_ids' has shape ", given.shape(),
          ", but must have one element or shape ", tokens);
  if (given.shape() != tokens)
    node.deviation("the positions have a batch size of 1, and are broadcast to the whole batch");
  return to_integers(broadcast_to(given, tokens));
}

// The tables may have a column for each pair of the head, though only some pairs turn.
Tracked vendor_table(const Steps& steps, int i, int64_t pairs, int64_t head_size) {
  Tracked table = steps.input(i);
  require(table.value.rank() == 2 && (table.value.dim(1) == pairs || table.value.dim(1) == head_size / 2), "input ", i,
          " has shape ", table.value.shape(), ", but must be a matrix of ", pairs, " columns");
  if (table.value.dim(1) == pairs) return table;
  const bool by_columns = steps.node().reading(
      2,
      "'cos_cache' and 'sin_cache' are wider than half the rotary dimension; their data is read as rows of that half");
  if (by_columns) return sliced(table, 1, 0, pairs);
  return moved([&](const Tensor& t) { return t.part(0, {t.dim(0), pairs}); }, table);
}

const Family kRotaryEmbedding("rotary embedding", [](Registry& registry) {
  registry.add("RotaryEmbedding", 23, [](Node& node) { node.output(rotary_embedding(Steps(node)).value); });
  registry.declare({"RotaryEmbedding"}, {.weights = {1, 2}, .indices = {{.input = 3, .into = 1}}, .positions = {3}});
  registry.add("com.microsoft.RotaryEmbedding", 1,
               [](Node& node) { node.output(vendor_rotary_embedding(Steps(node)).value); });
  registry.declare({"com.microsoft.RotaryEmbedding"},
                   {.weights = {2, 3}, .indices = {{.input = 1, .into = 2}}, .positions = {1}});
});

}  // namespace

Tracked rotary_embedding(const Steps& steps) {
  const Node& node = steps.node();
  const Heads x = read_heads(node, 0, "num_heads");
  const int64_t pairs = rotated_pairs(node, x.size);
  const Rotation rotation{per_token(steps, 1, x, pairs), per_token(steps, 2, x, pairs), node.flag("interleaved")};
  return rotated(steps, steps.input(0), x.heads, rotation, result_storage(node));
}

Tracked vendor_rotary_embedding(const Steps& steps) {
  const Node& node = steps.node();
  const Heads x = vendor_heads(node);
  const int64_t pairs = rotated_pairs(node, x.size);
  if (x.tensor.size() == 0) return steps.input(0);
  if (node.real_or("scale", 1) != 1) node.unspecified("attribute 'scale' has no effect");
  const Shape tokens = {x.batch, x.length};
  const Tracked cosines = vendor_table(steps, 2, pairs, x.size), sines = vendor_table(steps, 3, pairs, x.size);
  return rotated(steps, steps.input(0), x.heads,
                 rotation_from_tables(cosines, sines, vendor_positions(node, tokens), tokens, node.flag("interleaved")),
                 result_storage(node));
}

}  // namespace assay
