#include "manifests/readers/lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace assay {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

size_t next_line(std::string_view text, size_t offset) {
  while (offset < text.size() && text[offset] != '\n' && text[offset] != '\r') ++offset;
  return offset + (text.substr(offset, 2) == "\r\n" ? 2 : 1);
}

std::string_view trim(std::string_view text) {
  static const LazyRE2 kColoured = {R"((?s)(?:\x1B\[[\d;]*m|\s)*(.*?)(?:\x1B\[[\d;]*m|\s)*)", RE2::Latin1};
  if (text.find('\x1B') != std::string_view::npos) RE2::FullMatch(text, *kColoured, &text);
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

std::string as_typed(std::string_view text) {
  static const LazyRE2 kColourCode = {R"(\x1B\[[\d;]*m)", RE2::Latin1};
  std::string typed = absl::StrReplaceAll(trim(text), {{kNoBreakSpace, " "}});
  RE2::GlobalReplace(&typed, *kColourCode, "");
  return typed;
}

std::vector<Line> split_lines(std::string_view text, std::string_view comment_marker) {
  std::vector<Line> lines;
  for (size_t start = 0, next = 0; start < text.size(); start = next) {
    next = next_line(text, start);
    Line line{.number = static_cast<int>(lines.size()) + 1, .text = trim(text.substr(start, next - start))};
    const size_t marker = line.text.find(comment_marker);
    line.code = trim(line.text.substr(0, marker));
    if (marker != std::string_view::npos) line.comment = trim(line.text.substr(marker + comment_marker.size()));
    lines.push_back(line);
  }
  return lines;
}

Span span_of(const Manifest& manifest, std::string_view part) {
  const size_t begin = part.begin() - std::string_view(manifest.text).begin();
  return {begin, begin + part.size()};
}

LineIndex::LineIndex(std::string_view text) {
  for (size_t start = 0; start <= text.size(); start = next_line(text, start)) starts_.push_back(start);
}

int LineIndex::line_at(size_t offset) const { return std::ranges::upper_bound(starts_, offset) - starts_.begin(); }

std::string extension_of(const Manifest& manifest) {
  return absl::AsciiStrToLower(std::filesystem::path(manifest.file).extension().string());
}

bool contains_match(std::string_view text, std::string_view regex) {
  return RE2::PartialMatch(absl::StrReplaceAll(text, {{"\r", "\n"}}), RE2(absl::StrCat("(?m)", regex), RE2::Latin1));
}

bool has_structured_extension(const Manifest& manifest) {
  return contains_match(extension_of(manifest), R"(^\.(json[c5]?|toml|xml|html?|py|cmake|[ch](pp|c)?|onnx|pb)$)");
}

}  // namespace assay
