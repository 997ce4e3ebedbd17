#include "reference_ops/recipes/draft.h"

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

struct Sizes {
  explicit Sizes(Draft& draft)
      : batch(draft.is(Flavour::kEmpty) ? 0 : draft.between(1, 2)),
        shared_heads(draft.between(1, 2)),
        heads(shared_heads * draft.pick({1, 2, 3})),
        queries(draft.size()),
        keys(draft.size()),
        key_size(draft.size()),
        value_size(draft.vary() ? draft.size() : key_size) {}

  Shape shape(bool packed, int64_t head_count, int64_t length, int64_t size) const {
    return packed ? Shape{batch, length, head_count * size} : Shape{batch, head_count, length, size};
  }

  int64_t batch, shared_heads, heads, queries, keys, key_size, value_size;
};

void fill_heads(Draft& draft, const Sizes& n, bool packed, double reach) {
  draft.fill(0, n.shape(packed, n.heads, n.queries, n.key_size), -reach, reach);
  draft.input(1, draft.ordinary(draft.type(1), n.shape(packed, n.shared_heads, n.keys, n.key_size), -reach, reach));
  draft.input(2, draft.ordinary(draft.type(2), n.shape(packed, n.shared_heads, n.keys, n.value_size)));
  if (packed) draft.set("q_num_heads", n.heads);
  if (packed) draft.set("kv_num_heads", n.shared_heads);
  if (draft.vary()) draft.set("scale", Attribute(draft.random().real(0.1, 0.9)));
}

// The type of the scores.
ElementType softmax_precision(Draft& draft, ElementType fallback) {
  if (!draft.pick({false, false, true})) return fallback;
  const ElementType type = draft.pick({ElementType::kFloat32, ElementType::kFloat64, draft.type(0)});
  draft.set("softmax_precision", static_cast<int>(type));
  return type;
}

void attention(Draft& draft) {
  const Sizes n(draft);
  fill_heads(draft, n, draft.is(Flavour::kLowRank) || draft.vary(), 2);
  // The schema lets V have a type of its own, which the function body cannot multiply.
  draft.input(2, converted(draft.inputs()[2].value.tensor(), draft.type(0)));
  softmax_precision(draft, draft.type(0));
  if (draft.vary()) draft.set("is_causal", 1);
  if (draft.vary()) draft.set("softcap", Attribute(2.5));
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (draft.has_attribute(side) && draft.vary()) draft.set(side, draft.between(0, 2));
  }

  const int64_t past = draft.vary() ? draft.size() : 0;
  int64_t masked_keys = past + n.keys;
  if (past > 0) {
    draft.input(4, draft.ordinary(draft.type(0), n.shape(false, n.shared_heads, past, n.key_size), -2, 2));
    draft.input(5, draft.ordinary(draft.type(0), n.shape(false, n.shared_heads, past, n.value_size)));
    draft.outputs(3);
  } else if (draft.has_input("nonpad_kv_seqlen") && draft.vary()) {
    if (masked_keys > 2 && draft.vary()) --masked_keys;
    draft.parameter(6, draft.ordinary(draft.type(6), {n.batch}, 1, static_cast<double>(masked_keys)));
  }
  if (draft.vary()) {
    const Shape shape = joined(draft.broadcastable({n.batch, n.heads}), {n.queries, masked_keys});
    const ElementType type = draft.vary() ? ElementType::kBool : draft.type(0);
    draft.input(3, draft.ordinary(type, shape));
  }
  if (past > 0 && draft.vary()) {
    draft.outputs(4);
    draft.set("qk_matmul_output_mode", draft.between(0, 3));
  }
}

void flex_attention(Draft& draft) {
  const Sizes n(draft);
  fill_heads(draft, n, false, 2);
  const bool is_double = draft.type(0) == ElementType::kFloat64;
  // The function body takes the scale's root in float32, and no rule allows for that where the node has a graph.
  if (is_double) draft.set("scale", Attribute(0.25));
  const ElementType type = is_double ? ElementType::kFloat64 : softmax_precision(draft, ElementType::kFloat32);
  const std::string scores = Draft::spelling(Tensor(type, {n.batch, n.heads, n.queries, n.keys}));
  const auto graph = [&](const std::string& name, std::string_view formula) {
    draft.set_graph(name, text(name, " (", scores, " x) => (", scores, " y) { y = ", formula, " }"));
  };
  if (draft.vary()) graph("score_mod", "Abs(x)");
  if (draft.vary()) graph("prob_mod", "Mul(x, x)");
}

void linear_attention(Draft& draft) {
  Sizes n(draft);
  n.keys = n.queries;
  const bool values_have_own_count = draft.has_attribute("v_num_heads") && draft.vary();
  const int64_t states = values_have_own_count ? std::exchange(n.heads, n.shared_heads) : n.shared_heads;
  // Short keys keep the delta rule from growing.
  fill_heads(draft, n, true, n.key_size > 4 ? 0.3 : 0.7);
  if (values_have_own_count) {
    draft.set("v_num_heads", states);
    draft.input(2, draft.ordinary(draft.type(2), n.shape(true, states, n.keys, n.value_size)));
  }
  if (draft.max_outputs() > 2 && draft.vary()) draft.outputs(3);
  const std::string rule = draft.pick({"gated_delta", "linear", "gated", "delta"});
  if (!draft.is(Flavour::kPlain)) draft.set("update_rule", rule);
  if (draft.vary()) draft.set("chunk_size", 2);
  if (draft.vary()) draft.input(3, draft.ordinary(draft.type(3), {n.batch, states, n.key_size, n.value_size}));
  if (rule.starts_with("gated")) {
    const Shape shape = n.shape(true, states, n.keys, draft.vary() ? n.key_size : 1);
    draft.input(4, draft.ordinary(draft.type(4), shape, -1, 0));
  }
  if (rule.ends_with("delta")) {
    const Shape shape = n.shape(true, draft.vary() ? 1 : states, n.keys, 1);
    draft.input(5, draft.ordinary(draft.type(5), shape, 0, 1));
  }
}

void rotary_embedding(Draft& draft) {
  const Sizes n(draft);
  const int64_t pairs = n.key_size, unrotated = draft.vary() ? 2 : 0;
  const bool packed = draft.is(Flavour::kLowRank) || draft.vary();
  draft.fill(0, n.shape(packed, n.heads, n.queries, 2 * pairs + unrotated));
  if (packed) draft.set("num_heads", n.heads);
  if (unrotated > 0) draft.set("rotary_embedding_dim", 2 * pairs);
  if (draft.vary()) draft.set("interleaved", 1);
  const int64_t positions = draft.vary() ? n.queries + 3 : 0;
  const Shape cache = positions > 0 ? Shape{positions, pairs} : Shape{n.batch, n.queries, pairs};
  for (const int i : {1, 2}) draft.parameter(i, draft.ordinary(draft.type(i), cache, -1, 1));
  if (positions > 0) {
    draft.parameter(3, draft.ordinary(draft.type(3), {n.batch, n.queries}, 0, static_cast<double>(positions - 1)));
  }
}

const Recipes kAttention([](Recipes& recipes) {
  recipes.add({"Attention"}, attention);
  recipes.add({"ai.onnx.preview.FlexAttention"}, flex_attention);
  recipes.add({"LinearAttention"}, linear_attention);
  recipes.add({"RotaryEmbedding"}, rotary_embedding);
});

}  // namespace
}  // namespace assay
