#include "reference_ops/attention/key_padding.h"

#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// A list holds each entry's end. Twice as long, it goes on with their starts. At 3 * batch + 2 it goes on with where
// each entry would lie if the padding were removed, which changes no result.
Tensor flags_from_ends(const Ints& list, int64_t batch, int64_t keys) {
  const int64_t count = std::ssize(list);
  require(count == batch || count == 2 * batch || count == 3 * batch + 2, "a mask of ", count,
          " lengths does not fit a batch of ", batch);
  Array<int64_t> flags(Shape{batch, 1, 1, keys});
  for (int64_t entry = 0; entry < batch; ++entry) {
    const int64_t start = count == 2 * batch ? list[batch + entry] : 0;
    for (int64_t key = 0; key < keys; ++key) flags[entry * keys + key] = key >= start && key < list[entry] ? 1 : 0;
  }
  return flags;
}

// Positive where a query may see a key. It broadcasts to the scores.
Tensor visibility_flags(const Tensor& mask, const Shape& scores, int64_t past_length) {
  const int64_t batch = scores[0], queries = scores[2], keys = scores[3];
  if (mask.rank() == 1) return flags_from_ends(to_integers(mask), batch, keys);
  const bool fits_batch = mask.rank() > 0 && (mask.dim(0) == batch || mask.dim(0) == 1);
  if (fits_batch && mask.rank() == 2) {
    Tensor flags = mask.reshaped({mask.dim(0), 1, 1, mask.dim(1)});
    if (mask.dim(1) == keys) return flags;
    // One flag for all keys shifts every score alike.
    if (mask.dim(1) == 1) return make_scalar(ElementType::kInt64, int64_t{1});
    if (mask.dim(1) == keys - past_length) {
      const Tensor past = broadcast_to(make_scalar(mask.type(), int64_t{1}), {mask.dim(0), 1, 1, past_length});
      return concatenate({past, flags}, 3);
    }
  }
  if (fits_batch && mask.rank() == 3 && mask.dim(1) == queries && mask.dim(2) == keys) {
    return mask.reshaped({mask.dim(0), 1, queries, keys});
  }
  // A square over all positions that the model will ever reach.
  require(
      fits_batch && mask.rank() == 4 && mask.dim(1) == 1 && mask.dim(2) >= past_length + queries && mask.dim(3) >= keys,
      "a mask of shape ", mask.shape(), " does not fit scores of shape ", scores);
  return slice_axis(slice_axis(mask, 2, past_length, queries), 3, 0, keys);
}

}  // namespace

void read_vendor_masks(const Steps& steps, int mask_input, std::optional<int> bias_input, int64_t past_length,
                       AttentionLayer& layer) {
  const Node& node = steps.node();
  const Shape scores = layer.products.score_shape();
  const int64_t queries = scores[2], keys = scores[3];
  if (node.has_input(mask_input)) {
    const Tensor flags = visibility_flags(node.input(mask_input), scores, past_length);
    const auto term = [filter = node.real_or("mask_filter_value", -10000)](int64_t flag) {
      return flag > 0 ? 0 : filter;
    };
    layer.mask.add(map<double, int64_t>(Tensor(ElementType::kFloat64, flags.shape()), term, flags), keys);
  }
  if (bias_input && node.has_input(*bias_input)) layer.mask.add(steps.input(*bias_input).value, keys);
  layer.blind_queries_are_open = true;

  // A single query is the newest token, however many new keys there are.
  if (!node.flag("unidirectional") || queries == 1) return;
  const bool ends_align =
      past_length + queries != keys && node.reading(2,
                                                    "the numbers of new queries and keys differ; the causal mask "
                                                    "aligns the first query with the first new key") == 1;
  layer.mask.place({{keys, ends_align ? keys - queries : past_length}});
  layer.mask.limit(-1, 0);
}

}  // namespace assay
