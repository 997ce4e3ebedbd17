#include <re2/re2.h>

#include <algorithm>
#include <deque>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/text/unicode.h"

namespace assay {
namespace {

using Tokens = std::vector<std::string_view>;

// Text that is not UTF-8 is an error.
Tokens characters_of(std::string_view text) {
  Tokens characters;
  while (!text.empty()) {
    const std::string_view before = text;
    pop_character(text);
    characters.push_back(before.substr(0, before.size() - text.size()));
  }
  return characters;
}

// The position after the character at `position`, or after the end.
size_t next_position(std::string_view text, size_t position) {
  std::string_view rest = text.substr(position);
  if (rest.empty()) return position + 1;
  pop_character(rest);
  return text.size() - rest.size();
}

class Tokenizer {
 public:
  explicit Tokenizer(const Node& node)
      : separates_(node.has("separators")), least_(positive_integer(node, "mincharnum")) {
    require(separates_ || node.has("tokenexp"), "it needs either attribute 'separators' or 'tokenexp'");
    const std::vector<std::string> sources =
        separates_ ? node.strings("separators") : std::vector{node.string("tokenexp")};
    require(!sources.empty() && (separates_ || !sources[0].empty()), "it has no regular expression");
    if (sources.size() == 1 && sources[0] == (separates_ ? "" : ".")) {
      require(least_ == 1, "attribute 'mincharnum' is ", least_, ", but each token is one character");
      return;
    }
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    for (const std::string& source : sources) {
      const RE2& pattern = patterns_.emplace_back(source, options);
      if (pattern.error_code() == RE2::ErrorPatternTooLarge) over_limit("a regular expression is too large for RE2");
      require(pattern.ok(), "'", source, "' is not valid RE2 syntax: ", pattern.error());
    }
  }

  Tokens operator()(std::string_view text, TimeChecker& time) const {
    Tokens characters = characters_of(text);
    if (patterns_.empty()) return characters;
    Tokens tokens = {text};
    for (const RE2& pattern : patterns_) {
      for (const std::string_view piece : std::exchange(tokens, {})) add_tokens(pattern, piece, tokens, time);
    }
    return tokens;
  }

 private:
  void add_tokens(const RE2& pattern, std::string_view text, Tokens& tokens, TimeChecker& time) const {
    const auto keep = [&](std::string_view token) {
      const bool is_long_enough = std::ssize(characters_of(token)) >= least_;
      if (is_long_enough) tokens.push_back(token);
      return is_long_enough;
    };
    size_t after_separator = 0;
    std::string_view match;
    for (size_t from = 0; from < text.size() && pattern.Match(text, from, text.size(), RE2::UNANCHORED, &match, 1);) {
      time.after(std::ssize(text));
      const size_t start = match.data() - text.data(), end = start + match.size();
      if (separates_) keep(text.substr(after_separator, start - after_separator));
      after_separator = end;
      const bool is_taken = separates_ ? !match.empty() : keep(match);
      from = is_taken ? end : next_position(text, start);
    }
    if (separates_) keep(text.substr(after_separator));
  }

  bool separates_;
  int64_t least_;
  std::deque<RE2> patterns_;  // none if each character is a token
};

void tokenize(Node& node) {
  const Tensor& x = node.input(0);
  require(x.rank() == 1 || x.rank() == 2, "the input has shape ", x.shape(), ", but needs one or two axes");
  if (node.has("separators") && node.has("tokenexp"))
    node.deviation("attributes 'separators' and 'tokenexp' are both given; 'tokenexp' is ignored");
  const Tokenizer& tokenizer = node.prepared([&] { return Tokenizer(node); });
  if (x.dim(-1) == 0) return node.output(x);

  std::vector<Tokens> rows;
  int64_t longest = 0;
  TimeChecker time;
  for (const std::string& element : x.strings()) {
    check_memory(std::ssize(element), sizeof(std::string_view));
    longest = std::max(longest, std::ssize(rows.emplace_back(tokenizer(element, time))));
  }
  const bool marks = node.flag("mark") && longest > 0;
  const int64_t width = longest + (marks ? 2 : 0);
  Tensor y(ElementType::kString, joined(x.shape(), {width}));
  const std::string& padding = node.string("pad_value");
  check_memory(y.size(), std::ssize(padding));
  auto out = y.mutable_strings().begin();
  for (Tokens& row : rows) {
    if (marks) {
      row.insert(row.begin(), "\x02");
      row.emplace_back("\x03");
    }
    row.resize(width, padding);
    out = std::ranges::copy(std::exchange(row, {}), out).out;
  }
  node.output(y);
}

const Family kTokenizer("strings", [](Registry& registry) { registry.add("com.microsoft.Tokenizer", 1, tokenize); });

}  // namespace
}  // namespace assay
