#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "manifests/readers/dialect.h"
#include "manifests/triage.h"
#include "manifests/yaml_writer.h"
#include "re2/re2.h"

namespace assay {
namespace {

// The same tests, as a name or glob where that means the same, and otherwise as a regex of ONNX's runner.
Pattern in_our_syntax(const Pattern& pattern) {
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
      if (pattern.form == NameForm::kAny) return {std::string(absl::StripSuffix(pattern.text, "_cpu")), pattern.syntax};
      return pattern;
  }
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
  for (Entry entry : manifest->entries) {
    // In our format, one allowed entry makes an allow list.
    if (entry.status == EntryStatus::kAllowed && !manifest->is_allow_list) continue;
    entry.pattern = in_our_syntax(entry.pattern);
    if (entry.when.backends == std::vector<std::string>{"INTERPRETER"}) entry.when.backends = {"reference"};
    if (!entry.when.unevaluated.empty()) {
      conversion.warnings.push_back(absl::StrCat(manifest->file, ":", entry.line, ": ", entry.text,
                                                 " now holds without condition, though ", entry.when.unevaluated));
    }
    entries.push_back(std::move(entry));
  }
  std::vector<std::string> comments = {
      absl::StrCat("Converted from ", file.filename().string(), " (", manifest->dialect->name, ").")};
  comments.insert(comments.end(), conversion.warnings.begin(), conversion.warnings.end());
  conversion.text = write_yaml(entries, comments);
  return conversion;
}

}  // namespace assay
