#include "manifests/patterns.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace assay {
namespace {

constexpr std::string_view kRegexSpecials = R"(\^$.|?*+()[]{})";

bool is_regex(const Pattern& pattern) {
  return pattern.syntax == Syntax::kRegexSearch || pattern.syntax == Syntax::kRegexWhole;
}

std::string_view without_anchors(std::string_view regex) {
  return absl::StripSuffix(absl::StripPrefix(regex, "^"), "$");
}

}  // namespace

std::string name_in_form(const TestFacts& test, NameForm form) {
  switch (form) {
    case NameForm::kDevice:
      return test.name.ends_with("_cuda") ? test.name : test.name + "_cpu";
    case NameForm::kNgraph: {
      const std::string_view name = absl::StripPrefix(test.name, "DISABLED_");
      return std::string(name.substr(0, name.find('/')));
    }
    case NameForm::kGoogleTest:
      return test.group.empty() ? test.name : absl::StrCat(test.group, ".", test.name);
    default:
      return test.name;
  }
}

std::vector<std::string> names_in_form(const TestFacts& test, NameForm form) {
  if (form != NameForm::kAny) return {name_in_form(test, form)};
  std::vector<std::string> names = {test.name, name_in_form(test, NameForm::kDevice)};
  if (test.group.empty()) return names;
  for (const char* separator : {".", "::"}) {
    for (int i = 0; i < 2; ++i) names.push_back(absl::StrCat(test.group, separator, names[i]));
  }
  return names;
}

Syntax glob_or_exact(std::string_view text) {
  return text.find_first_of("*?") == std::string_view::npos ? Syntax::kExact : Syntax::kGlob;
}

std::string escape_regex(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (absl::StrContains(kRegexSpecials, letter)) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string to_regex(const Pattern& pattern) {
  if (pattern.syntax == Syntax::kRegexSearch) return pattern.text;
  if (pattern.syntax == Syntax::kRegexWhole) return absl::StrCat("^(?:", pattern.text, ")$");
  std::string regex = escape_regex(pattern.text);
  if (pattern.syntax == Syntax::kGlob) absl::StrReplaceAll({{"\\\\", "\\\\"}, {"\\*", ".*"}, {"\\?", "."}}, &regex);
  return absl::StrCat("^", regex, "$");
}

std::string pattern_fault(const Pattern& pattern) {
  if (pattern.syntax == Syntax::kExact) return {};
  const RE2 regex(to_regex(pattern), RE2::Quiet);
  return regex.ok() ? "" : absl::StrCat("not a pattern that can be used (", regex.error(), ")");
}

std::string_view pattern_stem(const Pattern& pattern) {
  std::string_view stem = pattern.text;
  if (is_regex(pattern)) stem = absl::StripSuffix(absl::StripPrefix(without_anchors(stem), ".*"), ".*");
  return absl::StripSuffix(absl::StripPrefix(stem, "*"), "*");
}

bool is_exact_name(const Pattern& pattern, const TestFacts& test) {
  if (!is_regex(pattern)) return pattern.syntax == Syntax::kExact && !pattern.text.empty();
  const std::string_view literal = without_anchors(pattern.text);
  return literal.starts_with(test.name) && (literal == test.name || literal == name_in_form(test, pattern.form));
}

}  // namespace assay
