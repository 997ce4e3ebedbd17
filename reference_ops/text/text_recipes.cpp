#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/recipes/lists.h"

namespace assay {
namespace {

// Strings of one or more of the pieces.
Tensor phrases(Draft& draft, const Shape& shape, const std::vector<std::string>& pieces) {
  Tensor strings(ElementType::kString, shape);
  for (std::string& phrase : strings.mutable_strings()) {
    for (int64_t count = draft.between(1, 6); count > 0; --count)
      phrase += pieces[draft.between(0, std::ssize(pieces) - 1)];
  }
  return strings;
}

void string_concat(Draft& draft) {
  const Shape shape = draft.shape();
  draft.fill(0, draft.broadcastable(shape));
  draft.fill(1, draft.broadcastable(shape));
}

void string_normalizer(Draft& draft) {
  if (draft.is(Flavour::kEmpty)) Draft::skip();
  const Shape shape = draft.shape(1, 1);
  draft.fill(0, draft.vary() ? joined({1}, shape) : shape);
  if (draft.is(Flavour::kPlain)) return;
  draft.set("case_change_action", draft.pick({"NONE", "LOWER", "UPPER"}));
  if (draft.vary()) draft.set("is_case_sensitive", 1);
  if (draft.vary()) draft.set("locale", "C.UTF-8");
  if (draft.vary()) draft.set("stopwords", std::vector<std::string>{"a", "b", "\u00c9t\u00e9"});
}

void string_split(Draft& draft) {
  std::vector<std::string> pieces = {"a", "bc", "\u00e9", " ", " ", "-", "--"};
  if (draft.is(Flavour::kSpecial)) pieces.emplace_back("\t");
  draft.input(0, phrases(draft, draft.shape(), pieces));
  if (draft.vary()) draft.set("delimiter", draft.pick({"-", "--", " ", "", "\u00e9"}));
  if (draft.vary()) draft.set("maxsplit", draft.between(0, 2));
}

void tokenizer(Draft& draft) {
  draft.input(0, phrases(draft, draft.shape(1, 2), {"a", "bc", "word", "\u00e9t\u00e9", " ", " ", ",", "7"}));
  draft.set("mark", draft.vary() ? 1 : 0);
  draft.set("pad_value", draft.pick({"#", "", "<pad>"}));
  const bool by_character = draft.vary() && draft.vary();
  draft.set("mincharnum", by_character ? 1 : draft.pick({1, 2, 3}));
  using Strings = std::vector<std::string>;
  if (draft.vary()) return draft.set("tokenexp", by_character ? "." : draft.pick({"[a-z]+", "\\pL+|\\d", "a|abc|w.."}));
  draft.set("separators", by_character ? Strings{""} : draft.pick<Strings>({{" "}, {" ", ","}, {"[ ,]+", "\u00e9"}}));
}

void regex_full_match(Draft& draft) {
  draft.input(0, phrases(draft, draft.shape(), {"a", "b", "", "", "1", "\u00e9"}));
  draft.set("pattern", draft.pick({"a.*", "a|ab", "..?", "(?i)[A-B]*", "\\w+", "\\pL*", "[^1]{2,}"}));
}

void tf_idf_vectorizer(Draft& draft) {
  constexpr int64_t kTokens = 3;
  const bool strings = draft.type(0) == ElementType::kString;
  const Tensor tokens = distinct_values(draft, strings ? ElementType::kString : ElementType::kInt64, kTokens + 1);
  Shape shape = draft.shape(1, 2);
  shape.back() *= 3;
  const Tensor x = take(tokens, 0, to_integers(draft.ordinary(ElementType::kInt64, shape, 0, kTokens))).reshaped(shape);
  draft.input(0, strings ? x : converted(x, draft.type(0)));

  const int64_t longest = draft.pick({2, 1, 3});
  Ints pool;
  Ints starts;
  int64_t ngrams = 0;
  for (int64_t length = 1; length <= longest; ++length) {
    starts.push_back(std::ssize(pool));
    for_each_index(Shape(length, kTokens), [&](const Ints& ngram, int64_t flat) {
      if (flat > 0 && draft.random().chance()) return;
      pool = joined(pool, ngram);
      ++ngrams;
    });
  }
  set_list(draft, "pool_", take(tokens, 0, pool));
  Ints coordinates = count_up(ngrams);
  if (draft.vary()) coordinates = {coordinates.rbegin(), coordinates.rend()};
  draft.set("ngram_indexes", coordinates);
  draft.set("ngram_counts", starts);
  draft.set("min_gram_length", draft.vary() ? longest : 1);
  draft.set("max_gram_length", longest);
  draft.set("max_skip_count", draft.pick({0, 1, 3}));
  draft.set("mode", draft.pick({"TF", "IDF", "TFIDF"}));
  if (draft.vary()) draft.set("weights", random_reals(draft, ngrams, 0.5, 3));
}

const Recipes kText([](Recipes& recipes) {
  recipes.add({"RegexFullMatch"}, regex_full_match);
  recipes.add({"StringConcat"}, string_concat);
  recipes.add({"StringNormalizer"}, string_normalizer);
  recipes.add({"StringSplit"}, string_split);
  recipes.add({"com.microsoft.Tokenizer"}, tokenizer);
  recipes.add({"TfIdfVectorizer"}, tf_idf_vectorizer);
});

}  // namespace
}  // namespace assay
