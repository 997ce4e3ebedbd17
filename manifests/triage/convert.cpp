#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/triage/triage.h"
#include "manifests/writers/yaml_writer.h"
#include "re2/re2.h"

namespace assay {
namespace {

// The same tests, as a name or glob where that means the same, and otherwise as a regex of ONNX's runner.
Pattern in_our_syntax(const Entry& entry) {
  const Pattern& pattern = entry.pattern;
  static const LazyRE2 kWholeName = {R"(\^(\w+)(?:_cpu\$?|_\(cpu\|cuda\)\$))"};
  static const LazyRE2 kPrefix = {R"((\w+)\.\*)"};
  std::string name;
  switch (pattern.syntax) {
    case Syntax::kRegexSearch:
      return RE2::FullMatch(pattern.text, *kWholeName, &name) ? Pattern{name} : pattern;
    case Syntax::kRegexWhole:
      if (RE2::FullMatch(pattern.text, *kPrefix, &name)) return {name + "*", Syntax::kGlob};
      return {absl::StrCat("^(?:", pattern.text, ")_(cpu|cuda)$"), Syntax::kRegexSearch};
    default:
      if (pattern.form >= NameForm::kBare) return {std::string(absl::StripSuffix(entry.text, "_cpu")), pattern.syntax};
      return pattern;
  }
}

// Our format trims its words, and takes * and ? in a name for wildcards.
bool can_be_spelled(const Entry& entry) {
  const auto is_word = [](const std::string& word) { return !word.empty() && trim(word) == word; };
  const Pattern& pattern = entry.pattern;
  return (entry.is_rule() || is_word(pattern.text)) && std::ranges::all_of(entry.when.backends, is_word) &&
         (pattern.syntax != Syntax::kExact || !has_wildcard(pattern.text));
}

}  // namespace

absl::StatusOr<Conversion> convert_manifest(const std::filesystem::path& file, std::string_view dialect) {
  const absl::StatusOr<Manifest> manifest = read_manifest(file, dialect);
  if (!manifest.ok()) return manifest.status();
  Conversion conversion{.warnings = describe_problems(*manifest)};
  std::vector<Entry> entries;
  if (manifest->default_rtol || manifest->default_atol) {
    entries.push_back({.pattern = {"*", Syntax::kGlob},
                       .status = EntryStatus::kTolerance,
                       .reason = "the default tolerance",
                       .rtol = manifest->default_rtol,
                       .atol = manifest->default_atol});
  }
  const auto warn = [&](const Entry& entry, std::string_view change) {
    conversion.warnings.push_back(absl::StrCat(manifest->file, ":", entry.line, ": ", entry.text, " ", change));
  };
  for (Entry entry : manifest->entries) {
    // In our format, one allowed entry makes an allow list.
    if (entry.status == EntryStatus::kAllowed && !manifest->is_allow_list) continue;
    entry.pattern = in_our_syntax(entry);
    if (!can_be_spelled(entry)) {
      warn(entry, "is left out, since it would mean something else in this format");
      continue;
    }
    if (entry.pattern.form == NameForm::kGoogleTest && !absl::StrContains(entry.pattern.text, '.'))
      warn(entry, "now matches a test's name without its suite");
    if (entry.when.backends == std::vector<std::string>{"INTERPRETER"}) entry.when.backends = {"reference"};
    if (!entry.when.unevaluated.empty()) warn(entry, "now applies unconditionally, although " + entry.when.unevaluated);
    entries.push_back(std::move(entry));
  }
  if (manifest->is_allow_list && std::ranges::count(entries, EntryStatus::kAllowed, &Entry::status) == 0) {
    entries.insert(
        entries.begin(),
        {.pattern = {"*", Syntax::kGlob}, .status = EntryStatus::kUnsupported, .reason = "not in the allow list"});
  }
  std::vector<std::string> comments = {
      absl::StrCat("Converted from ", file.filename().string(), " (", manifest->dialect->name, ").")};
  comments.insert(comments.end(), conversion.warnings.begin(), conversion.warnings.end());
  conversion.text = write_yaml(entries, comments);
  return conversion;
}

}  // namespace assay
