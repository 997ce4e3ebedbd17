#include "manifests/readers/yaml_spans.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace assay {
namespace {

// Notices a document that starts where the last one did.
class ProgressCheck : public YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "a stray character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int position_ = -1;
};

}  // namespace

std::vector<YAML::Node> load_documents(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (ProgressCheck check; parser.HandleNextDocument(check);) {
  }
  return YAML::LoadAll(text);
}

Span scalar_span(std::string_view text, const YAML::Node& scalar) {
  const size_t begin = std::min<size_t>(scalar.Mark().pos, text.size());
  for (const char* quote : {"", "\"", "'"}) {
    const std::string spelled = absl::StrCat(quote, scalar.Scalar(), quote);
    if (text.substr(begin).starts_with(spelled)) return {begin, begin + spelled.size()};
  }
  return {};
}

Span flow_map_span(std::string_view text, const YAML::Node& map) {
  const size_t begin = map.Mark().pos;
  if (begin >= text.size() || text[begin] != '{') return {};
  int depth = 0;
  char previous = '{';  // the last byte that is not a space: a quote opens a string only where a value starts
  for (size_t i = begin; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '#' && absl::ascii_isspace(text[i - 1])) {
      i = std::min(text.find('\n', i), text.size());
      continue;
    }
    if ((letter == '"' || letter == '\'') && absl::StrContains("{[,:'", previous)) {
      for (++i; i < text.size() && text[i] != letter; ++i) i += letter == '"' && text[i] == '\\';
    }
    depth += (letter == '{') - (letter == '}');
    if (depth == 0) return {begin, i + 1};
    if (!absl::ascii_isspace(letter)) previous = letter;
  }
  return {};
}

Span block_item_span(std::string_view text, const YAML::Node& item) {
  constexpr size_t kNone = std::string_view::npos;
  const size_t dash = text.substr(0, item.Mark().pos).find_last_not_of(" \t\r\n");
  if (dash == kNone || text[dash] != '-') return {};
  const size_t column = dash - (text.rfind('\n', dash) + 1);

  size_t end = dash;
  for (size_t start = dash - column; start < text.size();) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    const size_t indent = line.find_first_not_of(" \t\r");
    if (indent != kNone && line[indent] != '#') {
      if (start > dash && indent <= column) break;
      end = start + line.find_last_not_of(" \t\r") + 1;
    }
    start += line.size() + 1;
  }
  return {dash, end};
}

}  // namespace assay
