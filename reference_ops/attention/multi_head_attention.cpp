#include "reference_ops/attention/key_padding.h"
#include "reference_ops/attention/rotation.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/quantization/products.h"

// MultiHeadAttention, Attention and QAttention of com.microsoft. The last two first project their input to queries,
// keys and values, and keep both halves of their cache in one tensor.
namespace assay {
namespace {

struct Projections {
  Tracked queries, keys, values;
};

void check_heads(const Projections& fresh, int64_t heads) {
  for (const Tracked* x : {&fresh.queries, &fresh.keys, &fresh.values}) {
    const Tensor& t = x->value;
    require(t.rank() == 3 ? t.dim(2) % heads == 0 : t.rank() == 4 && t.dim(1) == heads && x != &fresh.queries,
            "queries, keys or values of shape ", t.shape(), " cannot be split into ", heads, " heads");
  }
}

// Keys or values after those of a cache. A shared buffer has room beyond its `length` rows, which stays as it is.
struct Appended {
  Appended(const std::optional<Tracked>& past, int64_t length, const Tracked& fresh, int64_t heads)
      : all(unpacked(fresh, heads)), present(all) {
    if (!past) return;
    require(past->value.rank() == 4, "a cache must have rank 4 for keys and for values, not shape ",
            past->value.shape());
    present = all = concatenated(sliced(*past, 2, 0, length), all, 2);
    const int64_t used = all.value.dim(2), capacity = past->value.dim(2);
    if (used < capacity) present = concatenated(all, sliced(*past, 2, used, capacity - used), 2);
  }

  Tracked all, present;
};

// How many rows of a shared buffer hold tokens.
int64_t shared_past_length(const Node& node, int input, int64_t capacity, int64_t added) {
  require(node.has_input(input), "a buffer shared by 'past' and 'present' needs input 'past_sequence_length'");
  const Ints length = to_integers(node.input(input));
  require(length.size() == 1 && length[0] >= 0 && length[0] <= capacity - added, "input 'past_sequence_length' is ",
          length, ", but must be a single length that leaves room for ", added, " tokens in a buffer of ", capacity);
  return length[0];
}

// One of the parts of a tensor of shape [batch, length, heads, parts, size].
Tracked interleaved_part(const Tracked& x, int64_t heads, int64_t parts, int64_t part) {
  const Shape& shape = x.value.shape();
  require(shape.size() == 5 && shape[2] == heads && shape[3] == parts, "a packed input of shape ", shape,
          " does not hold ", parts, " vectors for each of ", heads, " heads");
  return reshaped(sliced(x, 3, part, 1), {shape[0], shape[1], heads * shape[4]});
}

Projections given_projections(const Steps& steps, int64_t heads) {
  const Node& node = steps.node();
  const auto part = [&](int input, int64_t parts, int64_t i) {
    return interleaved_part(steps.input(input), heads, parts, i);
  };
  require(node.has_input(1) || !node.has_input(2), "input 'value' needs input 'key'");
  Projections fresh = !node.has_input(1)   ? Projections{part(0, 3, 0), part(0, 3, 1), part(0, 3, 2)}
                      : !node.has_input(2) ? Projections{steps.input(0), part(1, 2, 0), part(1, 2, 1)}
                                           : Projections{steps.input(0), steps.input(1), steps.input(2)};
  check_heads(fresh, heads);
  if (!node.has_input(3)) return fresh;
  const auto width = [&](const Tracked& x) { return heads * Heads(x.value, heads).size; };
  const Tracked bias = steps.input(3, "bias", {width(fresh.queries) + width(fresh.keys) + width(fresh.values)});
  int64_t first = 0;
  for (Tracked* x : {&fresh.queries, &fresh.keys, &fresh.values}) {
    // Keys and values of rank 4 come from a cache, and have their bias already.
    if (x->value.rank() == 3) *x = steps.sum({*x, sliced(bias, 0, first, width(*x))});
    first += width(*x);
  }
  return fresh;
}

// In a beam search each past token of a sequence lies in the cache of the beam that `sources` names.
Tracked follow_beams(const Tracked& all, const Tensor& sources, int64_t past_length) {
  const Heads layout(all.value, 0);
  require(sources.rank() == 3 && element_count(sources.shape(), 0, 2) == layout.batch && sources.dim(2) >= past_length,
          "input 'cache_indirection' of shape ", sources.shape(), " does not fit ", layout.batch, " sequences of ",
          past_length, " past tokens");
  const Ints beams = to_integers(sources);
  const int64_t width = sources.dim(1);
  if (all.value.size() == 0) return all;
  Ints rows;
  for_each_index({layout.batch, layout.heads, layout.length}, [&](const Ints& index, int64_t) {
    const int64_t entry = index[0], token = index[2];
    const int64_t beam = token < past_length ? beams[entry * sources.dim(2) + token] : entry % width;
    require(beam >= 0 && beam < width, "input 'cache_indirection' refers to beam ", beam, ", but there are ", width,
            " beams");
    rows.push_back(layout.offset(entry - entry % width + beam, index[1], token) / layout.size);
  });
  return reshaped(looked_up(reshaped(all, {std::ssize(rows), layout.size}), rows, "cache_indirection"),
                  all.value.shape());
}

// Cuts [batch, length, all widths] by attribute 'qkv_hidden_sizes', or else in three equal parts.
Projections split_projections(const Node& node, const Tracked& all) {
  require(all.value.rank() == 3, "the input must have rank 3, not shape ", node.input(0).shape());
  const int64_t width = all.value.dim(2);
  const Ints sizes = node.integers_or("qkv_hidden_sizes", Ints(3, width / 3));
  require(sizes.size() == 3 && std::ranges::min(sizes) >= 0 &&
              checked_add(checked_add(sizes[0], sizes[1]), sizes[2]) == width,
          "weights of ", width, " columns cannot be split into queries, keys and values of sizes ", sizes);
  return {sliced(all, 2, 0, sizes[0]), sliced(all, 2, sizes[0], sizes[1]),
          sliced(all, 2, sizes[0] + sizes[1], sizes[2])};
}

// GPT-NeoX's: pair j of the token at position p turns by p / 10000^(j / pairs).
Rotation built_in_rotation(const Steps& steps, const Heads& x, int64_t first_position) {
  const int64_t pairs = rotated_pairs(steps.node(), x.size);
  const Array<double> row(Shape{x.length, pairs});
  for (int64_t j = 0; j < pairs && row.size() > 0; ++j) {
    const double period = math::pow(10000, static_cast<double>(j) / static_cast<double>(pairs));
    for (int64_t i = 0; i < x.length; ++i) row[i * pairs + j] = static_cast<double>(first_position + i) / period;
  }
  const Array<const double> angles(broadcast_to(row, {x.batch, x.length, pairs}));
  const auto table = [&](void (*function)(const double*, double*, int64_t)) {
    const Array<double> values(angles.shape());
    function(angles.data(), values.data(), values.size());
    Tracked result{values, std::nullopt, true};
    if (steps.budget() == nullptr) return result;
    // The power magnifies the rounding of its exponent by up to log(10000).
    const auto error = [stored = StorageError(x.tensor.type()), unit = steps.budget()->unit()](
                           double angle, double units) { return unit * (units * angle + 4) + stored(1); };
    result.errors = {bound_terms::each(error, angles, bound_terms::real(24)),
                     bound_terms::each(error, angles, bound_terms::real(6))};
    return result;
  };
  return {table(math::cos), table(math::sin), false};
}

struct ProjectingInputs {
  int mask, past;
  std::optional<int> attention_bias, past_length;
};

AttentionLayer attend_to_projections(const Steps& steps, Projections fresh, const ProjectingInputs& inputs) {
  const Node& node = steps.node();
  const int64_t heads = positive_integer(node, "num_heads");
  check_heads(fresh, heads);
  std::optional<Tracked> past_keys, past_values;
  int64_t past_length = 0;
  if (node.has_input(inputs.past)) {
    const Tracked past = steps.input(inputs.past);
    const Shape& shape = past.value.shape();
    require(shape.size() == 5 && shape[0] == 2, "input 'past' has shape ", shape,
            ", but needs rank 5 and a first dimension of 2");
    past_keys = reshaped(sliced(past, 0, 0, 1), {shape.begin() + 1, shape.end()});
    past_values = reshaped(sliced(past, 0, 1, 1), {shape.begin() + 1, shape.end()});
    past_length = shape[3];
    if (node.flag("past_present_share_buffer") && inputs.past_length) {
      past_length = shared_past_length(node, *inputs.past_length, shape[3], fresh.keys.value.dim(1));
    }
  }
  if (node.flag("do_rotary")) {
    const Rotation rotation = built_in_rotation(steps, {fresh.queries.value, heads}, past_length);
    fresh.queries = rotated(steps, fresh.queries, heads, rotation);
    fresh.keys = rotated(steps, fresh.keys, heads, rotation);
  }
  const Appended keys(past_keys, past_length, fresh.keys, heads), values(past_values, past_length, fresh.values, heads);
  AttentionLayer layer(fresh.queries, keys.all, values.all, heads, heads);
  if (node.wants_output(1)) {
    require(keys.present.value.shape() == values.present.value.shape(),
            "output 'present' needs keys and values of the same head size");
    layer.presents = {
        moved([](const Tensor& k, const Tensor& v) { return stack({k, v}, 0); }, keys.present, values.present)};
  }
  layer.products.scale = scale_or_default(node, layer.products.queries);
  read_vendor_masks(steps, inputs.mask, inputs.attention_bias, past_length, layer);
  return layer;
}

const Family kMultiHeadAttention("attention", [](Registry& registry) {
  registry.add("com.microsoft.MultiHeadAttention", 1, attention_kernel<read_multi_head_attention>);
  registry.add("com.microsoft.Attention", 1, attention_kernel<read_projecting_attention>);
  registry.add("com.microsoft.QAttention", 1, attention_kernel<read_quantized_attention>);
  registry.declare({"com.microsoft.MultiHeadAttention"}, {.weights = {3},
                                                          .indices = {{.input = 9, .into = kNoInput}},
                                                          .lengths = {4, 8},
                                                          .past_lengths = {8},
                                                          .caches = {6, 7},
                                                          .heads_attribute = "num_heads"});
  registry.declare(
      {"com.microsoft.Attention"},
      {.weights = {1, 2}, .lengths = {3, 6}, .past_lengths = {6}, .caches = {4}, .heads_attribute = "num_heads"});
  registry.declare({"com.microsoft.QAttention"},
                   {.weights = {1, 2, 4, 7}, .lengths = {5}, .caches = {8}, .heads_attribute = "num_heads"});
});

}  // namespace

AttentionLayer read_multi_head_attention(const Steps& steps) {
  constexpr int kMask = 4, kBias = 5, kOldKeys = 6, kOldValues = 7, kOldLength = 8, kBeams = 9;
  const Node& node = steps.node();
  const int64_t heads = positive_integer(node, "num_heads");
  const Projections fresh = given_projections(steps, heads);
  std::optional<Tracked> past_keys, past_values;
  int64_t past_length = cached_length(node, kOldKeys);
  if (node.has_input(kOldKeys)) {
    past_keys = steps.input(kOldKeys);
    past_values = steps.input(kOldValues);
    if (node.has_input(kOldLength))
      past_length = shared_past_length(node, kOldLength, past_length, fresh.keys.value.dim(-2));
  }
  Appended keys(past_keys, past_length, fresh.keys, heads), values(past_values, past_length, fresh.values, heads);
  if (node.has_input(kBeams) && past_length > 0) {
    keys.all = follow_beams(keys.all, node.input(kBeams), past_length);
    values.all = follow_beams(values.all, node.input(kBeams), past_length);
  }

  AttentionLayer layer(fresh.queries, keys.all, values.all, heads, heads);
  layer.presents = {keys.present, values.present};
  layer.products.scale = scale_or_default(node, layer.products.queries);
  read_vendor_masks(steps, kMask, kBias, past_length, layer);
  if (node.wants_output(kScoresOutput)) {
    layer.shown = ScoreStage::kMasked;
    if (layer.mask.is_banded()) layer.hidden_score = -info(fresh.queries.value.type()).largest;
  }
  return layer;
}

AttentionLayer read_projecting_attention(const Steps& steps) {
  Tracked all = steps.linear(steps.input(0), steps.input(1), Steps::Weights::kInputsByOutputs);
  if (steps.node().has_input(2)) {
    all = steps.with_bias(all, steps.input(2, "bias", {all.value.dim(-1)}), steps.node().input(0).dim(-1));
  }
  return attend_to_projections(steps, split_projections(steps.node(), all),
                               {.mask = 3, .past = 4, .attention_bias = 5, .past_length = 6});
}

AttentionLayer read_quantized_attention(const Steps& steps) {
  const Node& node = steps.node();
  const Tensor &x = node.input(0), &weights = node.input(1);
  const int64_t columns = weights.dim(-1);
  const Tensor weight_zero = zero_point_or_zero(node, 7, weights.type());
  require(weights.rank() == 2, "input 'weight' must be a matrix, not of shape ", weights.shape());
  const Tensor sums =
      MatrixOperands(x, weights)
          .product(ElementType::kInt64, per_tensor(zero_point_or_zero(node, 6, x.type()), "input_zero_point"),
                   per_channel(weight_zero, "weight_zero_point", columns));
  const Tracked scale =
      steps.product(reshaped(steps.input(3), per_tensor(node.input(3), "input_scale").shape()),
                    reshaped(steps.input(4), per_channel(node.input(4), "weight_scale", columns).shape()));
  const Tracked all = steps.sum({steps.product({sums}, scale), steps.input(2, "bias", {columns})});
  if (node.flag("past_present_share_buffer") && node.has_input(8)) {
    unsupported("'past_present_share_buffer' is not supported here, because no input gives the used length of 'past'");
  }
  return attend_to_projections(steps, split_projections(node, all), {.mask = 5, .past = 8});
}

}  // namespace assay
