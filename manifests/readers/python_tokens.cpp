#include "manifests/readers/python_tokens.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/lines.h"

namespace assay {
namespace {

using TokenKind = PythonToken::Kind;

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }
bool is_word_letter(char letter) {
  return absl::ascii_isalnum(letter) || letter == '_' || !absl::ascii_isascii(letter);
}

PythonToken read_string(std::string_view source, size_t begin, size_t quote) {
  const std::string prefix = absl::AsciiStrToLower(source.substr(begin, quote - begin));
  const std::string triple(3, source[quote]);
  const std::string_view closing = source.substr(quote, source.substr(quote, 3) == triple ? 3 : 1);
  std::string value;
  size_t i = quote + closing.size();
  for (; source.substr(i, closing.size()) != closing; ++i) {
    if (i + 1 >= source.size() || (closing.size() == 1 && is_line_end(source[i]))) {
      throw ReadError(LineIndex(source).line_at(begin), "a string is not closed");
    }
    if (source[i] != '\\') {
      value += source[i];
    } else if (is_line_end(source[++i])) {
      i = next_line(source, i) - 1;
    } else {
      // Other escapes mean the same to the regex engine as to Python.
      if (absl::StrContains(prefix, 'r') || !absl::StrContains("\\'\"", source[i])) value += '\\';
      value += source[i];
    }
  }
  const bool is_formatted = absl::StrContains(prefix, 'f') && absl::StrContains(value, '{');
  return {is_formatted ? TokenKind::kFormattedString : TokenKind::kString,
          source.substr(begin, i + closing.size() - begin), value};
}

PythonToken read_token(std::string_view source, size_t begin) {
  size_t end = begin;
  while (end < source.size() && is_word_letter(source[end])) ++end;
  const std::string_view word = source.substr(begin, end - begin);
  const bool is_prefix = word.size() <= 2 && word.find_first_not_of("rRbBfFuU") == std::string_view::npos;
  if (is_prefix && end < source.size() && (source[end] == '"' || source[end] == '\''))
    return read_string(source, begin, end);
  return word.empty() ? PythonToken{TokenKind::kSymbol, source.substr(begin, 1)} : PythonToken{TokenKind::kWord, word};
}

}  // namespace

std::vector<PythonStatement> tokenize_python(std::string_view source) {
  std::vector<PythonStatement> statements;
  bool is_open = false;
  std::vector<size_t> brackets;  // those that are open
  for (size_t i = 0, line_start = 0; i < source.size();) {
    const char letter = source[i];
    if (letter == '#' || letter == '\\' || is_line_end(letter)) {
      is_open &= !brackets.empty() || letter == '\\';
      i = line_start = next_line(source, i);
    } else if (absl::ascii_isspace(letter)) {
      ++i;
    } else {
      if (!is_open) statements.push_back({i - line_start});
      is_open = true;
      if (absl::StrContains("([{", letter)) brackets.push_back(i);
      if (absl::StrContains(")]}", letter) && !brackets.empty()) brackets.pop_back();
      i += statements.back().tokens.emplace_back(read_token(source, i)).text.size();
    }
  }
  // All that follows it would be one statement, without the conditions that it stands under.
  if (!brackets.empty()) throw ReadError(LineIndex(source).line_at(brackets.front()), "a bracket is not closed");
  return statements;
}

}  // namespace assay
