#include "reference_ops/attention/heads.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int kPositionsInput = 3;

// The cosines or sines of input `i` for each token: [batch, length, pairs].
Tensor per_token(const Node& node, int i, const Heads& x, int64_t pairs) {
  Tensor cache = node.input(i);
  require(cache.rank() > 0 && cache.dim(-1) == pairs, "input ", i, " has shape ", cache.shape(),
          ", but its last dimension must be ", pairs, ", half of those that are rotated");
  if (node.has_input(kPositionsInput)) {
    require(cache.rank() == 2, "with 'position_ids', input ", i, " must have rank 2, not shape ", cache.shape());
    Ints positions = to_integers(node.input(kPositionsInput));
    for (int64_t& position : positions) position = normalize_index(position, cache.dim(0));
    cache = take(cache, 0, positions).reshaped(joined(node.input(kPositionsInput).shape(), {pairs}));
  }
  const Shape shape = {x.batch, x.length, pairs};
  require(cache.rank() == 3 && cache.dim(1) == x.length, "the angles have shape ", cache.shape(), ", but need ", shape);
  if (cache.shape() != shape) node.deviation("one row of positions serves the whole batch");
  return broadcast_to(cache, shape);
}

void rotary_embedding(Node& node) {
  const Heads x = read_heads(node, 0, "num_heads");
  const int64_t rotated = node.flag("rotary_embedding_dim") ? node.integer("rotary_embedding_dim") : x.size;
  require(rotated >= 0 && rotated <= x.size && rotated % 2 == 0, "cannot rotate ", rotated,
          " elements, in pairs, of a head of ", x.size);
  const int64_t pairs = rotated / 2;
  const Tensor cosines = per_token(node, 1, x, pairs), sines = per_token(node, 2, x, pairs);
  // Pair j is the elements `j * step` and `j * step + partner`.
  const int64_t step = node.flag("interleaved") ? 2 : 1, partner = node.flag("interleaved") ? 1 : pairs;

  Heads y = x.allocate_like(node, x.size);
  parallel_for(x.tensor.size() > 0 ? x.batch * x.length : 0, 2 * x.heads * x.size, [&](int64_t begin, int64_t end) {
    const Array<double> cos(Shape{pairs}), sin(Shape{pairs}), vector(Shape{x.size});
    for (int64_t token = begin; token < end; ++token) {
      read(cosines, token * pairs, cos.span());
      read(sines, token * pairs, sin.span());
      for (int64_t head = 0; head < x.heads; ++head) {
        const int64_t offset = x.offset(token / x.length, head, token % x.length);
        read(x.tensor, offset, vector.span());
        for (int64_t j = 0; j < pairs; ++j) {
          const double first = vector[j * step], second = vector[j * step + partner];
          vector[j * step] = cos[j] * first - sin[j] * second;
          vector[j * step + partner] = sin[j] * first + cos[j] * second;
        }
        write(vector.span(), y.tensor, offset);
      }
    }
  });
  node.output(y.tensor);
}

const Family kRotaryEmbedding("rotary embedding", [](Registry& registry) {
  registry.add("RotaryEmbedding", 23, rotary_embedding);
  registry.declare({"RotaryEmbedding"}, {.weights = {1, 2}, .indices = {{.input = 3, .into = 1}}, .positions = {3}});
});

}  // namespace
}  // namespace assay
