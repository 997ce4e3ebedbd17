// tract's allow lists: on each line a regex for the whole name, and then options for its own loader.

#include "absl/strings/str_split.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "re2/re2.h"

namespace assay {
namespace {

void read_tract_list(Manifest& manifest) {
  static const LazyRE2 kOption = {R"(since:\d+|input:.*|not-nnef|onnx-ignore-output-(shape|type))"};
  manifest.is_allow_list = true;
  for (const Line& line : split_lines(manifest.text)) {
    if (line.code.empty()) continue;
    const std::vector<std::string_view> words = absl::StrSplit(line.code, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    Entry entry = entry_at(manifest, line.number, words[0]);
    entry.item = span_of(manifest, line.code);
    entry.status = EntryStatus::kAllowed;
    if (escape_regex(entry.text) != entry.text) entry.pattern.syntax = Syntax::kRegexWhole;
    add_entry(manifest, std::move(entry));
    for (size_t i = 1; i < words.size(); ++i) {
      if (RE2::FullMatch(words[i], *kOption)) continue;
      add_problem(manifest, line.number, words[i], "not one of tract's options");
    }
  }
}

bool has_options(const Manifest& manifest) {
  return contains_match(manifest.text, R"(^[ \t]*test_\S+[ \t]+(since:\d|input:|not-nnef|onnx-ignore-))");
}

// A file without options looks like a deny list, and only its name hints otherwise.
bool recognises_tract(const Manifest& manifest) {
  return contains_match(manifest.file, R"((^|/)(node|simple|real|pytorch-(converted|operator))\.txt$)") ||
         has_options(manifest);
}

bool is_surely_tract(const Manifest& manifest) {
  return has_options(manifest) || contains_match(manifest.file, "(^|/)(tract|suite-onnx)/[^/]*$");
}

}  // namespace

const Dialect kTractDialect = {
    .name = "tract", .recognises = recognises_tract, .read = read_tract_list, .is_unmistakable = is_surely_tract};

}  // namespace assay
