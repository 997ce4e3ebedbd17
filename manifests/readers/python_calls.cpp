// The include, exclude and xfail calls that a Python file makes on ONNX's test runner. The file is never executed.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "manifests/entries/vocabulary.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/python_tokens.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

using TokenKind = PythonToken::Kind;
using Tokens = std::vector<PythonToken>;

class CallReader {
 public:
  explicit CallReader(Manifest& manifest)
      : manifest_(manifest),
        index_(manifest.text),
        lines_(split_lines(manifest.text)),
        reasons_(reasons_by_line(lines_)) {
    manifest_.lists.emplace_back();
  }

  void read(const PythonStatement& statement) {
    const Tokens& tokens = statement.tokens;
    Block sibling;
    for (; blocks_.size() > 1 && statement.indent <= blocks_.back().indent; blocks_.pop_back())
      sibling = blocks_.back();
    manifest_.lists[blocks_.back().list].items.push_back(span(tokens.front(), tokens.back()));
    const Block block = block_opened_by(statement, sibling);
    if (tokens[0].text == "tests_expected_to_fail") report(tokens[0], "only include, exclude and xfail calls are read");
    for (size_t i = 2; i + 2 < tokens.size(); ++i) {
      const std::string_view method = tokens[i].text;
      const bool is_runner_method = method == "include" || method == "exclude" || method == "xfail";
      const bool is_pytest = tokens[i - 2].text == "mark" || tokens[i - 2].text == "pytest";
      if (is_runner_method && !is_pytest && tokens[i - 1].text == "." && tokens[i + 1].text == "(")
        read_call(tokens, i, block);
    }
    if (tokens.back().text == ":" || block.is_branch) {
      blocks_.push_back(block);
      blocks_.back().list = manifest_.lists.size();
      manifest_.lists.push_back({.filler = "pass"});
    }
  }

 private:
  struct Block {
    size_t indent = 0;
    int list = 0;
    std::string_view function;
    Conditions when;
    bool is_branch = false;
    bool is_optional = false;  // under `if name:`, whose `else` is what runs by default
  };

  Span span(const PythonToken& first, const PythonToken& last) const {
    return {span_of(manifest_, first.text).begin, span_of(manifest_, last.text).end};
  }
  int line_of(const PythonToken& token) const { return index_.line_at(span(token, token).begin); }

  void report(const PythonToken& token, const char* cause) {
    add_problem(manifest_, line_of(token), lines_[line_of(token) - 1].text, cause);
  }

  Block block_opened_by(const PythonStatement& statement, const Block& sibling) const {
    static const LazyRE2 kSystemTest = {
        R"re((?:el)?if\s+(?:sys\.platform|platform\.system\(\))(?:\s*==\s*|\.startswith\()["'](\w+)["']\)?)re"};
    static const LazyRE2 kOptionTest = {R"(if\s+(args\.)?\w*(name|filter|pattern)\w*(\s+is\s+not\s+None)?)"};
    const Tokens& tokens = statement.tokens;
    const std::string_view keyword = tokens[0].text;
    Block block = blocks_.back();
    block.indent = statement.indent;
    block.is_branch = keyword == "if" || keyword == "elif" || keyword == "else";
    if (keyword == "def" && tokens.size() > 1) block.function = tokens[1].text;
    if (!block.is_branch || (keyword == "else" && sibling.is_optional)) return block;

    const auto colon = std::ranges::find(tokens.begin() + 1, tokens.end(), ":", &PythonToken::text);
    const std::string_view test = manifest_.at(span(tokens[0], colon[-1]));
    block.is_optional = RE2::FullMatch(test, *kOptionTest);
    if (std::string system; RE2::FullMatch(test, *kSystemTest, &system) && canonical_system(system)) {
      block.when.systems = {*canonical_system(system)};
    } else {
      block.when.unevaluated =
          absl::StrCat("it is conditional on `", test.substr(0, std::min<size_t>(next_line(test, 0) - 1, 200)), "`");
    }
    return block;
  }

  void read_call(const Tokens& tokens, size_t method, const Block& block) {
    size_t first = method + 2;
    if (first + 2 < tokens.size() && tokens[first].text == "pattern" && tokens[first + 1].text == "=") first += 2;
    Entry entry{.section = std::string(tokens[method].text), .when = block.when};
    size_t end = first;
    for (; end < tokens.size() && tokens[end].kind == TokenKind::kString; ++end) entry.text += tokens[end].value;
    const size_t closing = end + (end < tokens.size() && tokens[end].text == ",");
    if (end == first || closing >= tokens.size() || tokens[closing].text != ")") {
      return report(tokens[method],
                    "not applied: the pattern is not a string literal, and assay does not execute the file");
    }
    entry.line = line_of(tokens[method]);
    entry.pattern = {without_posix_classes(entry.text), Syntax::kRegexSearch, NameForm::kDevice};
    set_reason(entry, reason_of(entry.line, line_of(tokens[closing]), block));
    entry.status = entry.section == "include" ? EntryStatus::kAllowed : status_from_prose(entry.reason);
    const bool always_runs = block.when.unevaluated.empty() && block.when.systems.empty();
    manifest_.is_allow_list |= entry.status == EntryStatus::kAllowed && always_runs;

    // Only a call that is a whole statement can be removed or repeated.
    const auto is_name_part = [](const PythonToken& token) {
      return token.kind == TokenKind::kWord || token.text == ".";
    };
    if (closing + 1 == tokens.size() && tokens[1].text == "." &&
        std::all_of(&tokens[0], &tokens[method], is_name_part)) {
      entry.item = span(tokens.front(), tokens.back());
      entry.name = span(tokens[first], tokens[end - 1]);
      entry.list = blocks_.back().list;
    }
    add_entry(manifest_, std::move(entry));
  }

  // MIGraphX and others gather calls in functions named for a cause.
  std::string reason_of(int first_line, int last_line, const Block& block) const {
    for (int line = first_line; line <= last_line; ++line) {
      if (!lines_[line - 1].comment.empty()) return reasons_[line];
    }
    if (!reasons_[first_line].empty()) return reasons_[first_line];
    static const LazyRE2 kNamesCause = {"disabled|unsupported|skip|exclude|failing"};
    return RE2::PartialMatch(block.function, *kNamesCause) ? absl::StrReplaceAll(block.function, {{"_", " "}}) : "";
  }

  Manifest& manifest_;
  LineIndex index_;
  std::vector<Line> lines_;
  std::vector<std::string> reasons_;
  std::vector<Block> blocks_{1};
};

void read_python_list(Manifest& manifest) {
  CallReader reader(manifest);
  for (const PythonStatement& statement : tokenize_python(manifest.text)) reader.read(statement);
}

bool recognises_python(const Manifest& manifest) {
  return extension_of(manifest) == ".py" ||
         contains_match(manifest.text, R"(^[ \t]*[\w.]+\.(include|exclude|xfail)\()");
}

std::string spell_in_python(const Regex& pattern, const Entry& entry, const TestFacts& test) {
  return absl::StrCat("r\"", absl::StrReplaceAll(spell_device_regex(pattern, entry, test), {{"\"", "\\\""}}), "\"");
}

}  // namespace

const Dialect kPythonDialect = {"python", recognises_python, read_python_list, spell_in_python};

}  // namespace assay
