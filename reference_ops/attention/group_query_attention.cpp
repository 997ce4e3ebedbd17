#include <algorithm>
#include <cmath>

#include "reference_ops/attention/cache.h"
#include "reference_ops/attention/layer.h"
#include "reference_ops/attention/rotation.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/normalization/layers.h"

namespace assay {
namespace {

enum GroupQueryInput : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kAttentionBias,
  kHeadSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

// The new tokens' vectors, each of shape [batch, length, heads * size].
struct NewTokens {
  explicit NewTokens(const Steps& steps) : queries(steps.input(kQuery)) {
    const Node& node = steps.node();
    heads = positive_integer(node, "num_heads");
    shared_heads = positive_integer(node, "kv_num_heads");
    const bool has_keys = has_both_inputs(node, kKey, "key", kValue, "value");
    const Tensor given = queries.value;
    const int64_t count = has_keys ? heads : checked_add(heads, checked_multiply(2, shared_heads));
    require(given.rank() == 3 && given.dim(2) > 0 && given.dim(2) % count == 0, "input 'query' has shape ",
            given.shape(), ", but must have rank 3 and hold ", count, " heads");
    std::tie(batch, length, size) = std::tuple(given.dim(0), given.dim(1), given.dim(2) / count);
    const int64_t width = checked_multiply(shared_heads, size);
    if (has_keys) {
      // With no new keys, the layer reads a cache that another layer has filled.
      keys = steps.input(kKey, "key", {batch, node.input(kKey).rank() == 3 ? node.input(kKey).dim(1) : length, width});
      const bool needs_positions =
          node.integer_or("causal", 1) != 0 || node.flag("do_rotary") || node.has_input(kQueryLengths);
      require(
          !is_cross() || !needs_positions, "there are ", count_added(), " new keys for ", length,
          " queries; the counts may differ only if 'causal' is 0 and neither 'do_rotary' nor 'query_seqlens' is given");
      values = steps.input(kValue, "value", keys.value.shape());
    } else {
      keys = sliced(queries, 2, heads * size, width);
      values = sliced(queries, 2, heads * size + width, width);
      queries = sliced(queries, 2, 0, heads * size);
    }
  }

  bool adds_keys() const { return keys.value.dim(1) > 0 || length == 0; }
  // The tokens that this step adds to the sequence, with their padding.
  int64_t count_added() const { return adds_keys() ? keys.value.dim(1) : length; }
  // The queries are not those of the new tokens.
  bool is_cross() const { return count_added() != length; }

  Tracked queries, keys, values;
  int64_t heads, shared_heads, batch, length, size;
};

// One batch entry's tokens: those before this step, and the new ones that are not padding.
struct TokenCounts {
  int64_t past, fresh;

  int64_t total() const { return past + fresh; }
};

Ints per_entry(const Node& node, int input, std::string_view name, int64_t batch) {
  Ints numbers = to_integers(node.input(input));
  require(std::ssize(numbers) == batch, "input '", name, "' has ", numbers.size(), " elements for a batch of ", batch);
  return numbers;
}

std::vector<TokenCounts> count_tokens(const Node& node, const NewTokens& tokens) {
  const Ints last = per_entry(node, kLastPositions, "seqlens_k", tokens.batch);
  const Ints given =
      node.has_input(kQueryLengths) ? per_entry(node, kQueryLengths, "query_seqlens", tokens.batch) : Ints();
  std::vector<TokenCounts> counts;
  for (int64_t entry = 0; entry < tokens.batch; ++entry) {
    require(last[entry] >= -1, "input 'seqlens_k' holds ", last[entry],
            ", but each entry is a sequence length minus 1, and so at least -1");
    const int64_t total = checked_add(last[entry], 1), most = std::min(total, tokens.count_added());
    const int64_t fresh = given.empty() ? most : given[entry];
    require(fresh >= 0 && fresh <= most, "input 'query_seqlens' holds ", fresh, ", which is not between 0 and ", most);
    counts.push_back({total - fresh, fresh});
  }
  return counts;
}

// A window-sized cache that is full drops its oldest rows, as many at once as leaves room for one whole window.
int64_t resident_rows(int64_t tokens, int64_t capacity, int64_t window) {
  const int64_t dropped_at_once = capacity - window + 1;
  return tokens <= capacity ? tokens : tokens - dropped_at_once * ceil_divide(tokens - capacity, dropped_at_once);
}

CachePlan plan_cache(const Node& node, const NewTokens& tokens, const std::vector<TokenCounts>& counts,
                     int64_t total_length) {
  const int64_t past_length = cached_length(node, kPastKey);
  const bool slides = node.flag("sliding_window_cache");
  const int64_t window = node.integer_or("local_window_size", -1);
  require(!slides || (window > 0 && window <= past_length),
          "with 'sliding_window_cache', 'local_window_size' must be between 1 and the cache's length of ", past_length,
          ", not ", window);
  require(!slides || !node.wants_output(kScoresOutput),
          "output 'output_qk' cannot be used with 'sliding_window_cache'");

  CachePlan plan{
      {}, tokens.shared_heads, slides ? 0 : total_length, slides ? past_length : std::max(past_length, total_length)};
  for (const TokenCounts& count : counts) {
    CacheStep step = tokens.adds_keys() ? CacheStep{count.past, count.fresh} : CacheStep{count.total(), 0};
    if (slides) {
      step.kept = resident_rows(step.kept, past_length, window);
      step.evicted = step.kept + step.added - resident_rows(count.total(), past_length, window);
    } else {
      require(step.kept <= past_length && count.total() <= plan.capacity, "input 'seqlens_k' counts ", count.total(),
              " tokens, of which ", step.kept, " are past, but 'past_key' holds ", past_length,
              " and 'total_sequence_length' is ", total_length);
      // The padding of a first prompt goes into the cache with it.
      if (tokens.adds_keys() && !node.has_input(kQueryLengths))
        step.added = std::min(tokens.count_added(), plan.capacity);
    }
    plan.working_length = std::max(plan.working_length, step.kept + step.added);
    plan.entries.push_back(step);
  }
  return plan;
}

void normalize_heads(const Steps& steps, NewTokens& tokens) {
  const Node& node = steps.node();
  if (!has_both_inputs(node, kQueryNorm, "q_norm_weight", kKeyNorm, "k_norm_weight")) return;
  const auto normalize = [&](Tracked& x, int64_t heads, const Tracked& weight, std::string_view epsilon) {
    const Shape shape = x.value.shape();
    x = reshaped(rms_normalized(steps, reshaped(x, {shape[0], shape[1], heads, tokens.size}), weight,
                                node.real_or(epsilon, node.real_or("qk_norm_epsilon", 1e-6F))),
                 shape);
  };
  normalize(tokens.queries, tokens.heads, steps.input(kQueryNorm, "q_norm_weight", {tokens.size}), "q_norm_epsilon");
  normalize(tokens.keys, tokens.shared_heads, steps.input(kKeyNorm, "k_norm_weight", {tokens.size}), "k_norm_epsilon");
}

Ints token_positions(const Node& node, const NewTokens& tokens, const std::vector<TokenCounts>& counts,
                     bool is_first_prompt) {
  const Ints given = node.has_input(kPositions) ? to_integers(node.input(kPositions)) : Ints();
  if (node.has_input(kPositions) && !is_first_prompt)
    shaped_input(node, kPositions, "position_ids", {tokens.batch, tokens.length});
  Ints positions;
  for (int64_t entry = 0; entry < tokens.batch; ++entry) {
    for (int64_t i = 0; i < tokens.length; ++i) {
      const int64_t position = given.empty()     ? counts[entry].past + i
                               : is_first_prompt ? checked_add(given[0], i)
                                                 : given[entry * tokens.length + i];
      // Padding may run off the table.
      const bool strays = i >= counts[entry].fresh && (position < 0 || position >= node.input(kCosines).dim(0));
      positions.push_back(strays ? 0 : position);
    }
  }
  return positions;
}

void rotate_tokens(const Steps& steps, NewTokens& tokens, const std::vector<TokenCounts>& counts,
                   int64_t total_length) {
  const Node& node = steps.node();
  require(node.has_input(kCosines) && node.has_input(kSines), "'do_rotary' needs inputs 'cos_cache' and 'sin_cache'");
  const bool is_first_prompt = tokens.length == total_length && !node.has_input(kQueryLengths);
  const Rotation rotation = rotation_from_tables(steps.input(kCosines), steps.input(kSines),
                                                 token_positions(node, tokens, counts, is_first_prompt),
                                                 {tokens.batch, tokens.length}, node.flag("rotary_interleaved"));
  tokens.queries = rotated(steps, tokens.queries, tokens.heads, rotation);
  if (tokens.adds_keys()) tokens.keys = rotated(steps, tokens.keys, tokens.shared_heads, rotation);
}

void read_group_mask(const Steps& steps, const NewTokens& tokens, const std::vector<TokenCounts>& counts,
                     const CachePlan& plan, AttentionLayer& layer) {
  const Node& node = steps.node();
  const int64_t causal = node.integer_or("causal", 1), window = node.integer_or("local_window_size", -1);
  require(causal == 1 || (causal == 0 && window < 0), "attribute 'causal' must be 1, or 0 with no 'local_window_size'");
  // The window includes the query's own token.
  layer.mask.limit(window > 0 ? window - 1 : -1, causal == 1 ? 0 : -1);
  const bool hides_all = window == 0 && node.reading(2, "a window of size 0 masks every key") == 0;

  std::vector<AttentionMask::Placement> placements;
  int64_t longest = 0;
  for (size_t entry = 0; entry < counts.size(); ++entry) {
    const CacheStep& step = plan.entries[entry];
    const int64_t total = counts[entry].total(), rows = step.kept + std::min(step.added, counts[entry].fresh);
    placements.push_back({hides_all ? 0 : rows, rows - counts[entry].fresh, total - rows});
    longest = std::max(longest, total);
    layer.real_queries.push_back(tokens.is_cross() ? tokens.length : counts[entry].fresh);
    layer.real_cache_rows.push_back(rows - step.evicted);
  }
  layer.mask.place(std::move(placements));
  if (!node.has_input(kAttentionBias)) return;
  const Tensor bias = steps.input(kAttentionBias).value;
  require(bias.rank() == 4 && bias.dim(3) >= longest, "input 'attention_bias' has shape ", bias.shape(),
          ", but needs rank 4 and a column for each of ", longest, " tokens");
  layer.mask.add(bias, bias.dim(3));
}

void note_padding(const Node& node, const AttentionLayer& layer, int64_t capacity) {
  const auto falls_short = [](const Ints& rows, int64_t all) {
    return std::ranges::any_of(rows, [all](int64_t count) { return count < all; });
  };
  if (falls_short(layer.real_queries, layer.products.queries.length)) {
    node.unspecified("queries at padded positions attend to the real keys before them");
  }
  if (falls_short(layer.real_cache_rows, capacity) && (node.wants_output(1) || node.wants_output(2) || layer.shown)) {
    node.unspecified("the cache holds padding or zeros after each sequence's last token");
  }
}

const Family kGroupQueryAttention("attention", [](Registry& registry) {
  registry.add("com.microsoft.GroupQueryAttention", 1, attention_kernel<read_group_query_attention>);
  registry.declare({"com.microsoft.GroupQueryAttention"},
                   {.step =
                        +[](const Node& node) {
                          return node.string_or("k_quant_type", "NONE") != "NONE" ||
                                 node.string_or("v_quant_type", "NONE") != "NONE";
                        },
                    .shapes = {kTotalLength},
                    .weights = {kCosines, kSines, kHeadSink, kKeyScale, kValueScale, kQueryNorm, kKeyNorm},
                    .indices = {{.input = kPositions, .into = kCosines}},
                    .lengths = {kQueryLengths},
                    .positions = {kPositions},
                    .total_lengths = {kTotalLength},
                    .last_positions = {kLastPositions},
                    .caches = {kPastKey, kPastValue},
                    .heads_attribute = "num_heads",
                    .sliding_cache = {"sliding_window_cache", "local_window_size"}});
});

}  // namespace

AttentionLayer read_group_query_attention(const Steps& steps) {
  const Node& node = steps.node();
  NewTokens tokens(steps);
  const std::vector<TokenCounts> counts = count_tokens(node, tokens);
  const Ints total = to_integers(node.input(kTotalLength));
  require(total.size() == 1 && total[0] >= 0,
          "input 'total_sequence_length' must be a single non-negative number, not ", total);
  const CachePlan plan = plan_cache(node, tokens, counts, total[0]);

  normalize_heads(steps, tokens);
  if (node.flag("do_rotary")) rotate_tokens(steps, tokens, counts, total[0]);
  const Cached keys =
      update_cache(steps, {kPastKey, kKeyScale, "past_key", "k_scale", "k_quant_type"}, plan, tokens.keys);
  const Cached values =
      update_cache(steps, {kPastValue, kValueScale, "past_value", "v_scale", "v_quant_type"}, plan, tokens.values);

  AttentionLayer layer(tokens.queries, keys.working, values.working, tokens.heads, tokens.shared_heads);
  layer.presents = {keys.present, values.present};
  layer.blind_queries_are_open = true;
  layer.products.scale = scale_or_default(node, layer.products.queries);
  layer.products.softcap = std::max(node.real_or("softcap", 0), 0.0);
  read_group_mask(steps, tokens, counts, plan, layer);
  if (node.has_input(kHeadSink)) {
    const Array<const double> sinks = widen<double>(steps.input(kHeadSink, "head_sink", {tokens.heads}).value);
    layer.sinks.assign(sinks.begin(), sinks.end());
  } else if (node.integer_or("smooth_softmax", -1) == 1) {
    layer.sinks.assign(tokens.queries.value.size() > 0 ? tokens.heads : 0, 0);
  }
  if (node.wants_output(kScoresOutput)) {
    const int64_t mode = node.integer_or("qk_output", 0);
    require(mode == 1 || mode == 2, "output 'output_qk' needs attribute 'qk_output' to be 1 or 2, not ", mode);
    require(plan.working_length == total[0], "input 'seqlens_k' counts more tokens than 'total_sequence_length'");
    layer.shown = mode == 1 ? ScoreStage::kMasked : ScoreStage::kProbabilities;
    if (mode == 1) layer.hidden_score = 0;
  }
  note_padding(node, layer, plan.capacity);
  return layer;
}

}  // namespace assay
