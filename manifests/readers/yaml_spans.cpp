#include "manifests/readers/yaml_spans.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace assay {

Span scalar_span(std::string_view text, const YAML::Node& scalar) {
  const size_t begin = std::min<size_t>(scalar.Mark().pos, text.size());
  for (const char* quote : {"", "\"", "'"}) {
    const std::string spelled = absl::StrCat(quote, scalar.Scalar(), quote);
    if (text.substr(begin).starts_with(spelled)) return {begin, begin + spelled.size()};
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
