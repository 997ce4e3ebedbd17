#include "conformance/subjects/decoder_inputs.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace assay {
namespace {

// The first input with one of these names and a declared rank of 2 or more.
const ValueInfo* find_input(const ModelOutline& outline, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(outline.inputs, name, &ValueInfo::name);
    if (found != outline.inputs.end() && found->type.shape && found->type.shape->size() >= 2) return &*found;
  }
  return nullptr;
}

bool is_symbolic(const Dimension& dim) { return dim.size < 0; }

}  // namespace

DecoderInputs::DecoderInputs(const ModelOutline& outline, const InputRoles& roles) : outline_(outline), roles_(roles) {
  find_caches();
  find_new_tokens();
  // Beside decoder_input_ids, attention_mask is the encoder's.
  const bool has_encoder = find_input(outline, {"decoder_input_ids"}) != nullptr;
  const ValueInfo* mask = find_input(outline, {has_encoder ? "decoder_attention_mask" : "attention_mask"});
  if (mask != nullptr && has_token_input_) total_ = mask->type.shape->back();
}

void DecoderInputs::find_caches() {
  for (const ValueInfo& input : outline_.inputs) {
    if (!input.type.shape || input.type.shape->size() < 3 || absl::StrContains(input.name, "encoder") ||
        absl::StrContains(input.name, "cross"))
      continue;
    if (input.name.starts_with("past") || InputRoles::any_is(roles_.uses_of(input.name), &Traits::caches))
      caches_.push_back(&input);
  }
  // The length of a buffer says nothing about the number of past tokens.
  std::vector<const ValueInfo*> growing = caches_;
  std::erase_if(growing, [&](const ValueInfo* cache) {
    return roles_.sliding_window(cache->name) || roles_.is_told_past_length(cache->name);
  });
  for (const ValueInfo* cache : growing) {
    for (const Dimension& dim : *cache->type.shape) {
      if (absl::StrContains(dim.name, "past")) return void(past_ = dim);
    }
  }
  if (growing.empty()) return;
  // An attention that is told the total length takes a cache of fixed size as a buffer, which starts out empty.
  const Dimension& length = growing.back()->type.shape->end()[-2];
  const auto is_told_length = [](const InputRoles::Use& use) { return !use.traits->total_lengths.empty(); };
  if (is_symbolic(length) || std::ranges::none_of(roles_.uses_of(growing.back()->name), is_told_length)) past_ = length;
}

void DecoderInputs::find_new_tokens() {
  const ValueInfo* tokens = find_input(outline_, {"decoder_input_ids", "input_ids", "inputs_embeds"});
  has_token_input_ = tokens != nullptr;
  if (has_token_input_) return void(new_ = (*tokens->type.shape)[1]);
  // A lone attention takes its queries as [batch, tokens, width] or [batch, heads, tokens, head size].
  for (const ValueInfo& input : outline_.inputs) {
    const auto takes_queries = [](const InputRoles::Use& use) {
      return use.position == 0 && !use.traits->caches.empty();
    };
    if (input.type.shape && input.type.shape->size() >= 3 &&
        std::ranges::any_of(roles_.uses_of(input.name), takes_queries))
      return void(new_ = input.type.shape->end()[-2]);
  }
}

void DecoderInputs::size_buffer(const ValueInfo& cache, SymbolicSizes& sizes) const {
  const Dimension &length = cache.type.shape->end()[-2], needed = total_.value_or(new_);
  if (!is_symbolic(length) || sizes.knows(length.name) || length.name == needed.name) return;
  if (const auto window = roles_.sliding_window(cache.name)) {
    sizes.suggest(length.name, *window);
  } else if (roles_.is_told_past_length(cache.name)) {
    sizes.add_sum(length, {needed});
  }
}

void DecoderInputs::constrain(SymbolicSizes& sizes) const {
  // With a mask of fixed size too, a cache of fixed size may be a buffer with room for every token.
  const bool may_be_buffer = !caches_.empty() && !is_symbolic(past_) && total_ && !is_symbolic(*total_);
  if (total_ && !may_be_buffer) sizes.add_sum(*total_, {past_, new_});

  std::set<std::string> elsewhere;
  for (const ValueInfo& input : outline_.inputs) {
    if (!input.type.shape || std::ranges::count(caches_, &input) > 0) continue;
    for (const Dimension& dim : *input.type.shape) elsewhere.insert(dim.name);
  }
  const auto is_open = [&](const Dimension& dim) {
    return is_symbolic(dim) && dim.name != past_.name && !sizes.knows(dim.name) && !elsewhere.contains(dim.name);
  };
  for (const ValueInfo* cache : caches_) {
    const std::vector<Dimension>& shape = *cache->type.shape;
    size_buffer(*cache, sizes);
    if (shape.size() < 4 || roles_.uses_of(cache->name).empty()) continue;
    for (const int axis : {-3, -1}) {
      const Dimension& dim = shape.end()[axis];
      if (!is_open(dim)) continue;
      std::optional<int64_t> size = axis == -1 ? roles_.head_size(cache->name) : std::nullopt;
      if (!size) size = roles_.joined_size(*cache, axis);
      require(size || !has_token_input_, "input '", cache->name, "': the model does not declare its ",
              axis == -1 ? "head size" : "number of heads", ": give it with --dim \"", dim.name, "=SIZE\"");
      if (size) sizes.suggest(dim.name, *size);
    }
  }
}

std::optional<DecoderInputs::Count> DecoderInputs::count_for(const std::string& input,
                                                             const std::vector<InputRoles::Use>& uses,
                                                             const DimensionSizes& sizes) const {
  const auto size_of = [&](const Dimension& dim) { return is_symbolic(dim) ? sizes.at(dim.name) : dim.size; };
  const int64_t total = total_ ? std::max(size_of(*total_), size_of(new_)) : size_of(past_) + size_of(new_);
  const int64_t past = total - size_of(new_);
  if (input.ends_with("position_ids") || input == "cache_position" || InputRoles::any_is(uses, &Traits::positions))
    return Count{past, 1};
  if (InputRoles::any_is(uses, &Traits::total_lengths)) return Count{total};
  if (InputRoles::any_is(uses, &Traits::last_positions)) return Count{total - 1};
  if (input == "past_sequence_length" || InputRoles::any_is(uses, &Traits::past_lengths)) return Count{past};
  if (input == "use_cache_branch") return Count{past > 0 ? 1 : 0};
  return std::nullopt;
}

}  // namespace assay
