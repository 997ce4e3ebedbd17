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

// "a.b.C" gives "C", "b.C" and "a.b.C". A folder of the official suite also goes by its class in ONNX's runner.
std::vector<std::string_view> qualifiers_of(std::string_view group) {
  std::vector<std::string_view> tails;
  for (size_t i = group.size(); i-- > 0;) {
    if (i == 0 || group[i - 1] == '.') tails.push_back(group.substr(i));
  }
  if (const std::string_view runner_class = runner_class_of(group); !runner_class.empty())
    tails.push_back(runner_class);
  return tails;
}

bool is_node_id(std::string_view text) {
  const std::string_view path = text.substr(0, text.find('['));
  return absl::StrContains(path, "::") || path.ends_with(".py");
}

// tests/test_conv.py::TestB::test_b[a::b] gives tests.test_conv.TestB.test_b[a::b], as in pytest's JUnit file.
std::string dotted(std::string_view node_id) {
  node_id = absl::StripPrefix(node_id, "./");
  const size_t parameters = std::min(node_id.find('[', node_id.find("::")), node_id.size());
  const std::string_view path = absl::StripSuffix(node_id.substr(0, parameters), ".py");
  return absl::StrCat(absl::StrReplaceAll(path, {{".py::", "."}, {"::", "."}, {"/", "."}, {"\\", "."}}),
                      node_id.substr(parameters));
}

// The dotted name of a test as a node id, with the file as the entry's own text has it.
std::string as_node_id(std::string_view qualifier, std::string_view name, std::string_view entry_text) {
  const std::string_view file = entry_text.substr(0, std::min(entry_text.find(".py"), entry_text.size()) + 3);
  const bool keeps_file = file.ends_with(".py") && absl::ConsumePrefix(&qualifier, dotted(file));
  return absl::StrCat(keeps_file ? file : "", absl::StrReplaceAll(qualifier, {{".", "::"}}), "::", name);
}

}  // namespace

std::string_view runner_class_of(std::string_view folder) {
  constexpr std::pair<std::string_view, std::string_view> kRunnerClasses[] = {
      {"node", "OnnxBackendNodeModelTest"},
      {"real", "OnnxBackendRealModelTest"},
      {"simple", "OnnxBackendSimpleModelTest"},
      {"pytorch-converted", "OnnxBackendPyTorchConvertedModelTest"},
      {"pytorch-operator", "OnnxBackendPyTorchOperatorModelTest"}};
  for (const auto& [name, runner_class] : kRunnerClasses) {
    if (folder == name) return runner_class;
  }
  return {};
}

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
  if (form < NameForm::kGoogleTest || (form == NameForm::kGoogleTest && test.group.empty()))
    return {name_in_form(test, form)};
  std::vector<std::string> endings = {test.name};
  if (form != NameForm::kGoogleTest) endings.push_back(name_in_form(test, NameForm::kDevice));
  std::vector<std::string> names = form == NameForm::kGoogleTest ? std::vector<std::string>() : endings;
  if (form == NameForm::kNodeId && test.name.ends_with(']'))
    endings.push_back(test.name.substr(0, test.name.find('[')));
  for (const std::string_view qualifier : qualifiers_of(test.group)) {
    // test_conv* means tests of that name, and not all those in test_conv.py.
    if (form == NameForm::kBare && qualifier.starts_with("test_")) break;
    for (const std::string& ending : endings) names.push_back(absl::StrCat(qualifier, ".", ending));
    if (form == NameForm::kBare || (form == NameForm::kGoogleTest && qualifier == test.group)) break;
    for (size_t end = 1; form == NameForm::kNodeId && end <= qualifier.size(); ++end) {
      if (end == qualifier.size() || qualifier[end] == '.') names.emplace_back(qualifier.substr(0, end));
    }
  }
  return names;
}

Syntax glob_or_exact(std::string_view text) {
  const bool has_set = !is_node_id(text) && text.find(']', text.find('[')) != std::string_view::npos;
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
  const Syntax syntax = glob_or_exact(text);
  const std::string_view path = text.substr(0, text.find('['));
  if (!is_node_id(text))
    return {std::string(text), syntax, absl::StrContains(path, '.') ? NameForm::kQualified : NameForm::kBare};
  // The tests of ONNX's runner are known by their class alone, whichever file runs them.
  if (const size_t runner = path.find("::OnnxBackend"); runner != std::string_view::npos)
    text.remove_prefix(runner + 2);
  return {dotted(text), syntax, syntax == Syntax::kExact ? NameForm::kNodeId : NameForm::kQualified};
}

std::string spell_listed_name(const Regex& pattern, const Entry& entry, const TestFacts& test) {
  if (is_node_id(entry.text)) {
    for (const std::string_view qualifier : qualifiers_of(test.group)) {
      for (const std::string& name : {test.name, name_in_form(test, NameForm::kDevice)}) {
        if (pattern.is_found_in(absl::StrCat(qualifier, ".", name))) return as_node_id(qualifier, name, entry.text);
      }
    }
  }
  for (const std::string& name : names_in_form(test, entry.pattern.form)) {
    if (pattern.is_found_in(name)) return name;
  }
  return test.name;
}

std::string spell_device_regex(const Regex& pattern, const Entry&, const TestFacts& test) {
  // The run says nothing of the test's CUDA twin, so an entry that covers it goes on doing so.
  if (!test.name.ends_with("_cuda") && pattern.is_found_in(test.name + "_cuda")) {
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
  if (pattern.syntax == Syntax::kRegexSearch) return from_python_regex(pattern.text);
  if (pattern.syntax == Syntax::kRegexWhole) return absl::StrCat("^(?:", pattern.text, ")$");
  return absl::StrCat("^", pattern.syntax == Syntax::kGlob ? glob_to_regex(pattern.text) : escape_regex(pattern.text),
                      "$");
}

std::string pattern_fault(const Pattern& pattern) {
  if (pattern.syntax == Syntax::kExact) return {};
  const Regex regex(to_regex(pattern));
  return regex.fault().empty() ? "" : absl::StrCat("not a valid pattern (", regex.fault(), ")");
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
  if (pattern.syntax == Syntax::kExact) {
    // A node id may name a file, a class or all the parameters of a test.
    return pattern.form == NameForm::kNodeId ? absl::StripSuffix(pattern.text, "_cpu").ends_with(test.name)
                                             : !pattern.text.empty();
  }
  if (pattern.syntax == Syntax::kGlob)
    return !has_wildcard(pattern.text) && std::ranges::count(names_in_form(test, pattern.form), pattern.text) > 0;
  const std::string_view literal = without_anchors(pattern.text);
  if (!literal.starts_with(test.name)) return false;
  const std::string_view device = literal.substr(test.name.size());
  return device.empty() || device == "_cpu" || device == "_(cpu|cuda)";
}

}  // namespace assay
