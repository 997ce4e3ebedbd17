#include "reference_ops/attention/heads.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {

Heads::Heads(Tensor elements, int64_t packed_heads)
    : tensor(std::move(elements)),
      batch(tensor.dim(0)),
      heads(is_packed() ? packed_heads : tensor.dim(1)),
      length(tensor.dim(-2)),
      size(is_packed() ? tensor.dim(-1) / heads : tensor.dim(-1)) {
  element_count(Shape{batch, heads, length, size});  // an empty packed tensor may claim any number of heads
}

Tensor Heads::unpacked() const {
  return is_packed() ? transpose(tensor.reshaped({batch, length, heads, size}), {0, 2, 1, 3}) : tensor;
}

Heads Heads::allocate_like(const Node& node, int64_t vector_size) const {
  Shape shape = tensor.shape();
  shape.back() = is_packed() ? checked_multiply(heads, vector_size) : vector_size;
  return {node.allocate(tensor.type(), shape), heads};
}

Heads read_heads(const Node& node, int i, std::string_view count_name) {
  const Tensor& x = node.input(i);
  if (!is_floating(x.type())) unsupported("input ", i, " is ", x.type(), ", not a floating-point type");
  require(x.rank() == 3 || x.rank() == 4, "input ", i, " must have rank 3 or 4, not shape ", x.shape());
  const int64_t count = x.rank() == 3 ? node.integer(count_name) : node.integer_or(count_name, 0);
  require(x.rank() == 3 ? count > 0 && x.dim(2) % count == 0 : count == 0 || count == x.dim(1), "attribute '",
          count_name, "' is ", count, ", which does not fit input ", i, " of shape ", x.shape());
  return {x, count};
}

Tracked unpacked(const Tracked& x, int64_t heads) {
  return moved([=](const Tensor& t) { return Heads(t, heads).unpacked(); }, x);
}

int64_t group_size(const Heads& queries, const Heads& keys, const Heads& values) {
  require(queries.batch == keys.batch && queries.size == keys.size, "queries of shape ", queries.tensor.shape(),
          " and keys of shape ", keys.tensor.shape(), " differ in batch size or head size");
  require(keys.batch == values.batch && keys.heads == values.heads && keys.length == values.length, "keys of shape ",
          keys.tensor.shape(), " and values of shape ", values.tensor.shape(),
          " differ in batch size, heads or length");
  if (queries.heads == keys.heads) return 1;
  require(keys.heads > 0 && queries.heads % keys.heads == 0, "the number of query heads, ", queries.heads,
          ", is not a multiple of the number of key and value heads, ", keys.heads);
  return queries.heads / keys.heads;
}

// With no terms the dot products are zero at any scale.
double default_scale(const Heads& queries) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(queries.size, 1)));
}

double scale_or_default(const Node& node, const Heads& queries) {
  return node.real_or("scale", 0) != 0 ? node.real("scale") : default_scale(queries);
}

int64_t cached_length(const Node& node, int past_key_input) {
  if (!has_both_inputs(node, past_key_input, "past_key", past_key_input + 1, "past_value")) return 0;
  const int64_t length = node.input(past_key_input).dim(2);
  require(node.input(past_key_input + 1).dim(2) == length, "inputs 'past_key' and 'past_value' differ in length");
  return length;
}

}  // namespace assay
