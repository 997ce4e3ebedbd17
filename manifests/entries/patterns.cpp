#include "manifests/entries/patterns.h"

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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

std::string wildcards_to_regex(std::string_view text) {
  return absl::StrReplaceAll(escape_regex(text), {{"\\\\", "\\\\"}, {"\\*", ".*"}, {"\\?", "."}});
}

// `ab`, `a-f` or `!a`, as in a shell. Empty where a range runs backwards, as in the parameters `float32-13`.
std::string set_to_regex(std::string_view members) {
  std::string regex = absl::ConsumePrefix(&members, "!") || absl::ConsumePrefix(&members, "^") ? "[^" : "[";
  for (size_t i = 0; i < members.size(); ++i) {
    const bool is_range = members[i] == '-' && i > 0 && i + 1 < members.size();
    if (!is_range && absl::ascii_ispunct(members[i])) regex += '\\';
    regex += members[i];
  }
  regex += ']';
  return !members.empty() && RE2(regex, RE2::Quiet).ok() ? regex : "";
}

// Brackets hold a set of characters, but pytest puts a test's parameters in them, so they also stand for themselves.
std::string glob_to_regex(std::string_view glob) {
  static const LazyRE2 kBrackets = {R"(((?s:.*?))(\[([^\[\]]+)\]))", RE2::Latin1};
  std::string regex;
  for (std::string_view before, brackets, members; RE2::Consume(&glob, *kBrackets, &before, &brackets, &members);) {
    const std::string set = set_to_regex(members);
    absl::StrAppend(&regex, wildcards_to_regex(before), "(?:", wildcards_to_regex(brackets), set.empty() ? "" : "|",
                    set, ")");
  }
  return regex + wildcards_to_regex(glob);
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
  const bool is_node_id = absl::StrContains(text, "::");
  const bool has_set = !is_node_id && text.find(']', text.find('[')) != std::string_view::npos;
  return has_set || has_wildcard(text) ? Syntax::kGlob : Syntax::kExact;
}

bool has_wildcard(std::string_view text) { return text.find_first_of("*?") != std::string_view::npos; }

std::function<bool(std::string_view)> name_filter(const std::vector<std::string>& globs) {
  const auto append = [](std::string* out, const std::string& glob) { *out += glob_to_regex(glob); };
  const auto regex = std::make_shared<const RE2>(globs.empty() ? ".*" : absl::StrJoin(globs, "|", append), [] {
    RE2::Options options(RE2::Latin1);  // a folder's name may be any bytes
    options.set_dot_nl(true);
    return options;
  }());
  return [regex](std::string_view name) { return RE2::FullMatch(name, *regex); };
}

Pattern listed_name(std::string_view text) {
  std::string name(text);
  // pytest reports tests/test_conv.py::test_a as test_a of the class tests.test_conv.
  if (const size_t module_end = text.find(".py::"); module_end != std::string_view::npos) {
    name = absl::StrCat(absl::StrReplaceAll(text.substr(0, module_end), {{"/", "."}}), text.substr(module_end + 3));
  }
  return {name, glob_or_exact(name), NameForm::kAny};
}

std::string spell_listed_name(const re2::RE2& pattern, const Entry& entry, const TestFacts& test) {
  const bool has_colons = absl::StrContains(entry.pattern.text, "::");
  for (const std::string& name : names_in_form(test, entry.pattern.form)) {
    if (RE2::PartialMatch(name, pattern) && (!has_colons || absl::StrContains(name, "::"))) return name;
  }
  return test.name;
}

std::string spell_device_regex(const re2::RE2& pattern, const Entry&, const TestFacts& test) {
  // The run says nothing of the test's CUDA twin, so an entry that covers it goes on doing so.
  if (!test.name.ends_with("_cuda") && RE2::PartialMatch(test.name + "_cuda", pattern)) {
    return absl::StrCat("^", escape_regex(test.name), "_(cpu|cuda)$");
  }
  return absl::StrCat("^", escape_regex(name_in_form(test, NameForm::kDevice)), "$");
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
  return absl::StrCat("^", pattern.syntax == Syntax::kGlob ? glob_to_regex(pattern.text) : escape_regex(pattern.text),
                      "$");
}

std::string pattern_fault(const Pattern& pattern) {
  if (pattern.syntax == Syntax::kExact) return {};
  const RE2 regex(to_regex(pattern), RE2::Quiet);
  return regex.ok() ? "" : absl::StrCat("not a pattern that can be used (", regex.error(), ")");
}

std::string_view pattern_stem(const Pattern& pattern) {
  std::string_view stem = pattern.text;
  if (is_regex(pattern)) stem = absl::StripSuffix(absl::StripPrefix(without_anchors(stem), ".*"), ".*");
  stem = absl::StripSuffix(absl::StripPrefix(stem, "*"), "*");
  for (const char* device : {"_(cpu|cuda)", "_cpu", "_cuda"}) stem = absl::StripSuffix(stem, device);
  const size_t group_end = is_regex(pattern) ? std::string_view::npos : stem.find_last_of(".:");
  return stem.substr(group_end + 1);
}

bool is_exact_name(const Pattern& pattern, const TestFacts& test) {
  if (pattern.syntax == Syntax::kExact) return !pattern.text.empty();
  if (pattern.syntax == Syntax::kGlob)
    return !has_wildcard(pattern.text) && std::ranges::count(names_in_form(test, pattern.form), pattern.text) > 0;
  const std::string_view literal = without_anchors(pattern.text);
  if (!literal.starts_with(test.name)) return false;
  const std::string_view device = literal.substr(test.name.size());
  return device.empty() || device == "_cpu" || device == "_(cpu|cuda)";
}

}  // namespace assay
