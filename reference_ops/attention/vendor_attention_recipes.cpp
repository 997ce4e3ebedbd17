#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

// Recipes for the attention operators of com.microsoft.
namespace assay {
namespace {

using enum ElementType;

// For the forms that few backends have, so that they do not crowd out the others.
bool seldom(Draft& draft) { return draft.vary() && draft.vary() && draft.vary(); }

struct LayerSizes {
  explicit LayerSizes(Draft& draft)
      : batch(draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2)),
        heads(draft.between(1, 3)),
        length(draft.size()),
        size(draft.is(Flavour::kLarge) ? 32 : 16) {}

  int64_t batch, heads, length, size;
};

void fill_ordinary(Draft& draft, int input, const Shape& shape, double reach = 2) {
  draft.input(input, draft.ordinary(draft.type(input), shape, -reach, reach));
}

void set_lengths(Draft& draft, int input, const Ints& lengths) {
  draft.input(input, converted(make_vector(lengths), kInt32));
}

void add_attention_bias(Draft& draft, int input, const LayerSizes& n, int64_t keys) {
  if (draft.vary())
    fill_ordinary(draft, input, {draft.vary() ? 1 : n.batch, draft.vary() ? 1 : n.heads, n.length, keys});
}

void add_group_cache(Draft& draft, const LayerSizes& n, int64_t shared_heads, int64_t rows) {
  const ElementType type = seldom(draft) ? draft.pick({kInt8, kUint8, kFloat8E4M3Fn}) : draft.type(0);
  const bool quantized = type != draft.type(0), per_channel = draft.vary();
  const double reach = quantized ? 255 : 2, step = type == kUint8 ? 0.25 : 0.01;
  for (const int i : {0, 1}) {
    draft.input(3 + i, draft.ordinary(type, {n.batch, shared_heads, rows, type == kUint8 ? n.size / 2 : n.size},
                                      quantized ? -127 : -reach, reach));
    if (!quantized) continue;
    draft.set(i == 0 ? "k_quant_type" : "v_quant_type", per_channel ? "PER_CHANNEL" : "PER_TENSOR");
    draft.set("kv_cache_bit_width", type == kUint8 ? 4 : 8);
    draft.parameter(
        12 + i, draft.ordinary(kFloat32, per_channel ? Shape{1, shared_heads, 1, n.size} : Shape{1}, step, 2 * step));
  }
}

void group_query_attention(Draft& draft) {
  enum class Step : uint8_t { kPrompt, kToken, kContinuation, kChunk };
  const Step step = seldom(draft) ? Step::kChunk : draft.pick({Step::kPrompt, Step::kToken, Step::kContinuation});
  LayerSizes n(draft);
  if (step == Step::kToken) n.length = 1;
  if (step == Step::kContinuation && n.batch == 0) n.length = 1;
  if (step == Step::kContinuation) n.batch = std::min<int64_t>(n.batch, 1);
  const int64_t shared_heads = draft.between(1, 2), past = step == Step::kPrompt ? 0 : draft.size() + 1;
  const int64_t total = past + n.length;
  n.heads *= shared_heads;
  draft.set("num_heads", n.heads);
  draft.set("kv_num_heads", shared_heads);
  draft.outputs(3);
  const bool packed = draft.vary();
  draft.fill(0, {n.batch, n.length, (n.heads + (packed ? 2 * shared_heads : 0)) * n.size}, -2, 2);
  for (int i = 1; i <= 2 && !packed; ++i) fill_ordinary(draft, i, {n.batch, n.length, shared_heads * n.size});

  // The first entry is the longest.
  Ints last, fresh;
  for (int64_t entry = 0; entry < n.batch; ++entry) {
    const bool shorter = entry > 0 && draft.vary(), padded = step == Step::kPrompt || step == Step::kChunk;
    fresh.push_back(shorter && padded ? draft.between(1, n.length) : n.length);
    last.push_back((shorter ? draft.between(std::min<int64_t>(past, 1), past) : past) + fresh.back() - 1);
  }
  set_lengths(draft, 5, last);
  draft.parameter(6, make_scalar(kInt32, total));
  if (step == Step::kChunk) set_lengths(draft, 16, fresh);

  const int64_t window = draft.vary() ? draft.between(1, total) : 0;
  const bool slides = window > 0 && past > 0 && draft.vary() && draft.vary();
  if (window > 0) draft.set("local_window_size", window);
  if (slides) draft.set("sliding_window_cache", 1);
  if (window == 0 && step != Step::kChunk && seldom(draft)) draft.set("causal", 0);
  const int64_t rows = slides ? window + draft.between(0, 2) : draft.vary() ? total + draft.between(0, 2) : past;
  if (rows > 0 || draft.vary()) add_group_cache(draft, n, shared_heads, rows);

  if (draft.vary()) {
    draft.set("do_rotary", 1);
    if (draft.vary()) draft.set("rotary_interleaved", 1);
    const Shape table = {2 * total, draft.vary() ? 8 : n.size / 2};
    for (const int i : {7, 8}) draft.parameter(i, draft.ordinary(draft.type(0), table, -1, 1));
    if (draft.vary()) draft.input(9, draft.ordinary(kInt64, {n.batch, n.length}, 0, static_cast<double>(total - 1)));
  }
  add_attention_bias(draft, 10, n, total);
  if (draft.vary() && draft.vary()) draft.parameter(11, draft.ordinary(draft.type(0), {n.heads}));
  if (draft.vary() && draft.vary()) draft.set("smooth_softmax", 1);
  if (draft.vary()) draft.set("scale", draft.random().real(0.1, 0.5));
  if (draft.vary()) draft.set("softcap", 2.5);
  if (seldom(draft)) {
    for (const int i : {14, 15}) draft.parameter(i, draft.ordinary(draft.type(0), {n.size}, 0.5, 2));
    draft.set(draft.pick({"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"}), 0.25);
  }
  if (slides || !draft.vary() || !draft.vary()) return;
  draft.set("qk_output", draft.between(1, 2));
  draft.outputs(4);
}

// What MultiHeadAttention, Attention and QAttention have in common.
void add_padding_mask(Draft& draft, int input, const LayerSizes& n, int64_t keys, bool may_be_causal) {
  const bool projects = draft.op() != "MultiHeadAttention";
  draft.set("num_heads", n.heads);
  if (draft.vary()) draft.set("scale", draft.random().real(0.1, 0.5));
  const bool causal = may_be_causal && draft.vary();
  if (causal) draft.set("unidirectional", 1);
  if (!draft.vary()) return;
  if (draft.vary()) draft.set("mask_filter_value", draft.pick({-3.0, -1000.0}));
  if (draft.vary()) {
    const Shape shape = projects && !causal && seldom(draft) ? Shape{n.batch, 1, keys + 1, keys + 1}
                        : draft.vary()                       ? Shape{n.batch, n.length, keys}
                                                             : Shape{n.batch, keys};
    // Every query sees the first key. In a row that is masked throughout, a 16-bit type keeps no trace of the scores.
    const Array<int64_t> flags(stored_as(draft.ordinary(kInt32, shape, 0, 1), kInt64));
    for (int64_t i = 0; i < flags.size(); i += shape.back()) flags[i] = 1;
    return draft.input(input, rounded(flags));
  }
  Ints list;
  for (int64_t entry = 0; entry < n.batch; ++entry) list.push_back(draft.between(1, keys));
  if (projects && draft.vary()) {
    for (int64_t entry = 0; entry < n.batch; ++entry) list.push_back(causal ? 0 : draft.between(0, list[entry] - 1));
  } else if (draft.vary()) {
    for (const int64_t length : {n.length, keys}) {
      for (int64_t entry = 0; entry <= n.batch; ++entry) list.push_back(entry * length);
    }
  }
  set_lengths(draft, input, list);
}

void multi_head_attention(Draft& draft) {
  LayerSizes n(draft);
  const int64_t past = draft.vary() ? draft.size() : 0;
  const bool shares = past > 0 && draft.vary() && draft.vary(), crosses = past == 0 && draft.vary();
  if (shares) n.length = 1;
  const int64_t added = crosses ? draft.size() : n.length, value_size = past == 0 && draft.vary() ? 8 : n.size;
  draft.fill(0, {n.batch, n.length, n.heads * n.size}, -2, 2);
  if (past == 0 && value_size == n.size && draft.vary() && draft.vary()) {
    crosses ? fill_ordinary(draft, 1, {n.batch, added, n.heads, 2, n.size})
            : draft.fill(0, {n.batch, n.length, n.heads, 3, n.size}, -2, 2);
  } else {
    const bool cached = crosses && value_size == n.size && draft.vary();
    for (const auto& [i, size] : {std::pair(1, n.size), std::pair(2, value_size)}) {
      fill_ordinary(draft, i, cached ? Shape{n.batch, n.heads, added, size} : Shape{n.batch, added, n.heads * size});
    }
    if (draft.vary()) draft.parameter(3, draft.ordinary(draft.type(0), {n.heads * (2 * n.size + value_size)}, -1, 1));
    if (past > 0 || draft.vary()) draft.outputs(draft.vary() && draft.vary() ? 4 : 3);
  }
  add_padding_mask(draft, 4, n, past + added, !crosses);
  add_attention_bias(draft, 5, n, past + added);
  if (past == 0) return;
  const int64_t rows = shares ? past + 3 : past;
  for (const int i : {6, 7}) fill_ordinary(draft, i, {n.batch, n.heads, rows, n.size});
  if (shares) set_lengths(draft, 8, {past});
  if (shares && n.batch > 0 && draft.vary())
    draft.input(9, draft.ordinary(kInt32, {1, n.batch, rows}, 0, static_cast<double>(n.batch - 1)));
}

// Gives the number of keys.
int64_t add_joint_cache(Draft& draft, const LayerSizes& n, int input, int64_t spare_rows) {
  const int64_t past = spare_rows > 0 || draft.vary() ? draft.size() : 0;
  if (past > 0) fill_ordinary(draft, input, {2, n.batch, n.heads, past + spare_rows, n.size});
  if (past > 0 || draft.vary()) draft.outputs(2);
  return past + n.length;
}

void projecting_attention(Draft& draft) {
  const LayerSizes n(draft);
  const int64_t width = 4 * draft.size(), hidden = n.heads * n.size,
                value_width = draft.vary() && draft.vary() ? 8 * n.heads : hidden;
  draft.fill(0, {n.batch, n.length, width}, -2, 2);
  draft.parameter(1, draft.ordinary(draft.type(0), {width, 2 * hidden + value_width}, -0.5, 0.5));
  if (!seldom(draft)) draft.parameter(2, draft.ordinary(draft.type(0), {2 * hidden + value_width}, -1, 1));
  int64_t keys = n.length;
  if (value_width != hidden) {
    draft.set("qkv_hidden_sizes", Ints{hidden, hidden, value_width});
  } else {
    const bool shares = seldom(draft);
    keys = add_joint_cache(draft, n, 4, shares ? n.length + 1 : 0);
    if (shares) draft.set("past_present_share_buffer", 1);
    if (shares) set_lengths(draft, 6, {keys - n.length});
    if (n.size == 32 && draft.vary()) draft.set("do_rotary", 1);
  }
  add_padding_mask(draft, 3, n, keys, true);
  add_attention_bias(draft, 5, n, keys);
}

void quantized_attention(Draft& draft) {
  const LayerSizes n(draft);
  const int64_t width = 4 * draft.size(), columns = 3 * n.heads * n.size;
  const auto codes = [&](int input, const Shape& shape, double reach) {
    const double middle = is_signed(draft.type(input)) ? 0 : 128;
    return draft.ordinary(draft.type(input), shape, middle - reach, middle + reach);
  };
  draft.input(0, codes(0, {n.batch, n.length, width}, 128));
  draft.parameter(1, codes(1, {width, columns}, draft.vary() ? 128 : 60));
  draft.parameter(2, draft.ordinary(draft.type(2), {columns}, -1, 1));
  const Shape per_column = draft.vary() ? Shape{columns} : Shape{};
  draft.parameter(3, draft.ordinary(draft.type(3), {}, 0.01, 0.02));
  draft.parameter(4, draft.ordinary(draft.type(4), per_column, 0.002, 0.006));
  // Unsigned codes with no zero point would give scores that leave one key all the weight.
  if (!is_signed(draft.type(0)) || draft.vary()) draft.parameter(6, codes(6, {}, 8));
  if (!is_signed(draft.type(1)) || draft.vary()) draft.parameter(7, codes(7, per_column, 8));
  add_padding_mask(draft, 5, n, add_joint_cache(draft, n, 8, 0), true);
}

void vendor_rotary_embedding(Draft& draft) {
  LayerSizes n(draft);
  const int64_t pairs = draft.size(), rows = n.length + 3;
  const bool partial = draft.vary(), packed = draft.is(Flavour::kLowRank) || !draft.vary();
  n.size = 2 * pairs + (partial ? 2 : 0);
  draft.fill(0, packed ? Shape{n.batch, n.length, n.heads * n.size} : Shape{n.batch, n.heads, n.length, n.size});
  if (partial || draft.vary()) draft.set("num_heads", n.heads);
  if (partial) draft.set("rotary_embedding_dim", 2 * pairs);
  if (draft.vary()) draft.set("interleaved", 1);
  if (draft.vary() && draft.vary()) draft.set("is_packed_batching", 1);
  draft.input(1, draft.vary() ? draft.ordinary(kInt64, {1}, 0, 3)
                              : draft.ordinary(kInt64, {n.batch, n.length}, 0, static_cast<double>(rows - 1)));
  for (const int i : {2, 3}) draft.parameter(i, draft.ordinary(draft.type(0), {rows, pairs}, -1, 1));
}

const Recipes kVendorAttentionRecipes([](Recipes& recipes) {
  recipes.add({"com.microsoft.GroupQueryAttention"}, group_query_attention);
  recipes.add({"com.microsoft.MultiHeadAttention"}, multi_head_attention);
  recipes.add({"com.microsoft.Attention"}, projecting_attention);
  recipes.add({"com.microsoft.QAttention"}, quantized_attention);
  recipes.add({"com.microsoft.RotaryEmbedding"}, vendor_rotary_embedding);
});

}  // namespace
}  // namespace assay
