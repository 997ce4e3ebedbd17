// Text pasted from an issue: names of tests, perhaps bulleted, between headings that give their reasons.

#include "absl/strings/str_join.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"
#include "re2/re2.h"

namespace assay {
namespace {

const LazyRE2 kMarkup = {
    R"((?:[\s\x{A0}]|\x1B\[[\d;]*m|[-*+>|][\s\x{A0}]|•|\d+[.)][\s\x{A0}]|\[[ xX]\]\s*|(?:FAILED|FAIL|ERROR):?)*)"};
const LazyRE2 kName = {R"((\*\*|`|)(?:[\w/.]+\.py::)?((?:(?:\w+::)+|\w+\.)?test_[\pL\pN_*?]+(?:\[[^\]\s]+\])?)`?)"};

std::string_view without_decoration(std::string_view text) {
  static const LazyRE2 kDecorated = {R"([\s#*_`=|:,;.-]*(.*?)[\s#*_`=|:,;-]*)"};
  RE2::FullMatch(text, *kDecorated, &text);
  return text;
}

class IssueReader {
 public:
  explicit IssueReader(Manifest& manifest) : manifest_(manifest) {}

  void read(const Line& line) {
    static const LazyRE2 kTicked = {R"(^[-*+]\s*\[[xX]\])"};
    static const LazyRE2 kMentionsTest = {R"(\btest_\w)"};
    std::string_view rest = line.text;
    RE2::Consume(&rest, *kMarkup);
    if (RE2::PartialMatch(line.text, *kTicked)) {
      report(line, "ticked off, so not applied");
    } else if (read_names(line, rest)) {
      if (RE2::PartialMatch(without_parentheses(rest), *kMentionsTest))
        report(line, "names in the remark are not applied");
    } else if (RE2::PartialMatch(line.text, *kMentionsTest)) {
      report(line, "a test is named in prose, which is not applied");
    } else if (!line.text.starts_with("```")) {
      read_heading(without_decoration(line.text));
    }
  }

 private:
  // unittest repeats the name: FAIL: test_abs_cpu (module.Class.test_abs_cpu).
  static std::string_view without_parentheses(std::string_view text) { return text.substr(0, text.find('(')); }

  void report(const Line& line, const char* cause) { add_problem(manifest_, line.number, line.text, cause); }

  // A first heading that has no tests of its own is the title of all.
  void read_heading(std::string_view text) {
    static const LazyRE2 kSaysNothing = {R"((?i)(the )?((fail(ing|ed)|affected|broken) )?(tests?|cases|failures))"};
    if (text.empty() || RE2::FullMatch(as_typed(text), *kSaysNothing)) return;
    if (title_.empty() && manifest_.entries.empty()) title_ = heading_;
    heading_ = text.substr(0, kLongestReason);
  }

  bool read_names(const Line& line, std::string_view& rest) {
    static const LazyRE2 kSeparator = {R"([,;\s]*)"};
    std::vector<Entry> entries;
    for (std::string_view bold, name; RE2::Consume(&rest, *kName, &bold, &name); RE2::Consume(&rest, *kSeparator)) {
      if (bold == "**" && name.ends_with(bold)) name.remove_suffix(bold.size());
      entries.push_back(entry_at(manifest_, line.number, name));
    }
    for (Entry& entry : entries) {
      entry.pattern = listed_name(entry.text);
      entry.section = heading_;
      entry.item = entries.size() == 1 ? span_of(manifest_, line.text) : Span{};
      std::vector<std::string_view> parts = {title_, heading_, without_decoration(rest.substr(0, kLongestReason))};
      std::erase(parts, "");
      set_reason(entry, absl::StrJoin(parts, ": "));
      entry.status = status_of(parts);
      add_entry(manifest_, entry);
    }
    return !entries.empty();
  }

  // The nearest words that say anything decide: "Wrong results" may stand under "Unsupported operators".
  static EntryStatus status_of(const std::vector<std::string_view>& parts) {
    static const LazyRE2 kFault = {"(?i)wrong|mismatch|incorrect|crash|segfault|accuracy|precision|temporar|flaky"};
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      if (status_from_prose(as_typed(*part)) == EntryStatus::kUnsupported) return EntryStatus::kUnsupported;
      if (RE2::PartialMatch(*part, *kFault)) break;
    }
    return EntryStatus::kDisabled;
  }

  Manifest& manifest_;
  std::string_view title_;
  std::string_view heading_;
};

void read_issue_list(Manifest& manifest) {
  IssueReader reader(manifest);
  for (const Line& line : split_lines(manifest.text)) reader.read(line);
}

// Names of tests, with bullets or prose that a plain list would not have.
bool recognises_issue(const Manifest& manifest) {
  static const LazyRE2 kProse = {R"([\pL\pN-]+:?|[^\[]*\s.*|`.*)"};
  if (has_structured_extension(manifest)) return false;
  bool has_name = false;
  bool has_prose = extension_of(manifest) == ".md";
  for (const Line& line : split_lines(manifest.text)) {
    std::string_view rest = line.code;
    RE2::Consume(&rest, *kMarkup);
    has_name |= RE2::Consume(&rest, *kName);
    has_prose |= RE2::FullMatch(as_typed(line.code), *kProse);
  }
  return has_name && has_prose;
}

}  // namespace

const Dialect kIssueDialect = {"issue", recognises_issue, read_issue_list, spell_listed_name};

}  // namespace assay
