// A GoogleTest filter, POSITIVE:POSITIVE-NEGATIVE:NEGATIVE, perhaps with its flag and over several lines.

#include <algorithm>

#include "absl/strings/match.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

// GoogleTest compares with Suite.name. A pattern that is plainly about an ONNX case, by its name, its device or a
// class of ONNX's runner, matches any spelling of that case.
Pattern pattern_of(std::string_view text) {
  static const LazyRE2 kCase = {R"(^test_[^.]*$|_cpu$|test_.*_cpu\*$|^OnnxBackend.*\.|ModelTest\.)"};
  return RE2::PartialMatch(text, *kCase) ? listed_name(text)
                                         : Pattern{std::string(text), glob_or_exact(text), NameForm::kGoogleTest};
}

void read_filter_list(Manifest& manifest) {
  static const LazyRE2 kFlag = {R"((?i)^.*gtest_filter\s*=)"};
  static const LazyRE2 kToken = {R"re([\s:"'\\]*(-?)([^:"'\\-]*))re", RE2::Latin1};
  static const LazyRE2 kGlob = {R"([\pL\pN_*?./]+)"};
  const std::vector<Line> lines = split_lines(manifest.text);
  const std::vector<std::string> reasons = reasons_by_line(lines);
  manifest.lists = {{.separator = ':'}, {.separator = ':'}};
  bool is_negative = false;
  bool allows_all = false;
  for (const Line& line : lines) {
    std::string_view rest = line.code;
    RE2::Consume(&rest, *kFlag);
    for (std::string_view dash, glob; !rest.empty() && RE2::Consume(&rest, *kToken, &dash, &glob);) {
      if (is_negative && !dash.empty()) {
        add_problem(manifest, line.number, line.code, "GoogleTest splits only at the first '-'");
      }
      is_negative |= !dash.empty();
      glob = trim(glob);
      if (glob.empty()) continue;
      Entry entry = entry_at(manifest, line.number, glob);
      entry.list = is_negative;
      manifest.lists[entry.list].items.push_back(entry.item);
      if (!is_negative && (glob == "*" || glob == "*.*")) {
        allows_all = true;
      } else if (!RE2::FullMatch(glob, *kGlob)) {
        add_problem(manifest, line.number, entry.text, "not a GoogleTest pattern");
      } else {
        entry.pattern = pattern_of(glob);
        set_reason(entry, reasons[line.number]);
        entry.status = is_negative ? status_from_prose(entry.reason) : EntryStatus::kAllowed;
        manifest.is_allow_list |= !is_negative;
        add_entry(manifest, std::move(entry));
      }
    }
  }
  if (allows_all) manifest.is_allow_list = false;
}

bool has_flag(const Manifest& manifest) {
  return std::ranges::any_of(split_lines(manifest.text),
                             [](const Line& line) { return absl::StrContainsIgnoreCase(line.code, "gtest_filter="); });
}

bool recognises_filter(const Manifest& manifest) {
  if (has_structured_extension(manifest)) return false;
  if (has_flag(manifest)) return true;
  std::string filter;
  for (const Line& line : split_lines(manifest.text)) {
    filter += line.code;
    if (!line.code.empty()) filter += '\n';
  }
  // Nothing but globs, and either a colon between two of them or a dash where a filter would have it.
  return contains_match(filter, R"(\A[\w*?./:"'\\\n]*(-[\w*?./:"'\\\n]*)?\z)") &&
         contains_match(filter, R"([_.*]\w*:\n?[\w/]*[.*]|[_.*]\w*:test_|\A"?-[\w*]|\*-|-[\w/]*[.*])");
}

// Globs joined by colons alone may be the half after the dash, and a dash alone may be part of a name.
bool is_surely_filter(const Manifest& manifest) {
  return has_flag(manifest) || std::ranges::any_of(split_lines(manifest.text), [](const Line& line) {
           const bool dash_may_be_in_name =
               contains_match(line.code, R"((^|:)test_\w*-)") && !absl::StrContains(line.code, "-test_");
           return contains_match(line.code, R"([^:]:[^:].*-|-.*[^:]:[^:])") && !dash_may_be_in_name;
         });
}

}  // namespace

const Dialect kGoogleTestDialect = {.name = "gtest",
                                    .recognises = recognises_filter,
                                    .read = read_filter_list,
                                    .spell = spell_listed_name,
                                    .has_reasons = false,
                                    .is_unmistakable = is_surely_filter,
                                    .pattern_of = pattern_of};

}  // namespace assay
