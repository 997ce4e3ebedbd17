#include "manifests/writers/yaml_writer.h"

#include <yaml-cpp/yaml.h>

#include <array>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace assay {
namespace {

using Words = std::vector<std::string>;

template <class T>
std::string flow(const T& value) {
  YAML::Emitter out;
  out << YAML::Flow << value;
  return out.c_str();
}

// `key: [a, b]` as a field of an entry, on as many lines as it needs.
std::string wrapped_list(std::string_view key, const Words& words) {
  constexpr size_t kWidth = 120;
  constexpr std::string_view kIndent = "      ";
  std::string text = absl::StrCat(key, ": [");
  size_t column = 4 + text.size();
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string listed = flow(Words{words[i]});
    const std::string item = absl::StrCat(listed.substr(1, listed.size() - 2), i + 1 < words.size() ? "," : "]");
    const bool breaks = i > 0 && column + 1 + item.size() > kWidth;
    if (i > 0) absl::StrAppend(&text, breaks ? "\n" : " ", breaks ? kIndent : "");
    column = (breaks ? kIndent.size() : column + (i > 0)) + item.size();
    text += item;
  }
  return text;
}

std::string block_list(std::string_view key, const Words& words) {
  std::string text = absl::StrCat(key, ":");
  for (const std::string& word : words) absl::StrAppend(&text, "\n      - ", flow(word));
  return text;
}

// The shortest digits that read back as the same number.
std::string number(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

template <class T>
Words words_of(const std::vector<T>& values) {
  Words words;
  for (const T& value : values) words.emplace_back(to_string(value));
  return words;
}

// All of an entry but its names, a key a line.
Words fields_of(const Entry& entry) {
  const auto add = [](Words& fields, const char* key, const auto& value) {
    if (!value.empty()) fields.push_back(absl::StrCat(key, ": ", flow(value)));
  };
  Words fields, when, tolerance;
  if (!entry.rule.ops.empty()) fields.push_back(wrapped_list("ops", entry.rule.ops));
  if (!entry.rule.types.empty()) fields.push_back(wrapped_list("types", entry.rule.types));
  add(fields, "opsets", words_of(entry.rule.opsets));
  if (entry.status != EntryStatus::kTolerance) add(fields, "status", std::string(to_string(entry.status)));
  if (entry.rtol) tolerance.push_back("rtol: " + number(*entry.rtol));
  if (entry.atol) tolerance.push_back("atol: " + number(*entry.atol));
  if (!tolerance.empty()) fields.push_back(absl::StrCat("tolerance: {", absl::StrJoin(tolerance, ", "), "}"));
  add(fields, "reason", entry.reason);
  const bool expects_default = entry.is_rule() && entry.expect == std::vector{Outcome::kRefused};
  if (entry.is_rule() && entry.excuses_failure() && entry.expect.empty()) fields.emplace_back("expect: any");
  if (!expects_default) add(fields, "expect", words_of(entry.expect));
  add(fields, "message", entry.message);
  add(fields, "issue", entry.issue);
  add(fields, "expires", entry.expires);
  add(when, "backend", entry.when.backends);
  add(when, "os", entry.when.systems);
  if (!when.empty()) fields.push_back(absl::StrCat("when: {", absl::StrJoin(when, ", "), "}"));
  if (!entry.run) fields.emplace_back("run: false");
  return fields;
}

const char* names_key(const Entry& entry) {
  if (entry.is_rule()) return "";
  return entry.pattern.syntax == Syntax::kRegexSearch ? "regex" : "tests";
}

}  // namespace

std::string write_yaml(const std::vector<Entry>& entries, const std::vector<std::string>& comments, YamlLayout layout) {
  std::string text;
  for (const std::string& comment : comments) {
    absl::StrAppend(&text, "# ", absl::StrReplaceAll(comment, {{"\r", " "}, {"\n", " "}}), "\n");
  }
  text += "format: 1\nentries:\n";
  for (size_t first = 0, end = 0; first < entries.size(); first = end) {
    Words fields = fields_of(entries[first]);
    const std::string_view key = names_key(entries[first]);
    Words names = {entries[first].pattern.text};
    for (end = first + 1;
         end < entries.size() && !key.empty() && key == names_key(entries[end]) && fields == fields_of(entries[end]);
         ++end) {
      names.push_back(entries[end].pattern.text);
    }
    const bool is_compact = layout == YamlLayout::kCompact;
    if (is_compact && (first == 0 || entries[first].section != entries[first - 1].section))
      absl::StrAppend(&text, first == 0 ? "" : "\n", "  # === ", entries[first].section, " ===\n");
    if (!key.empty())
      fields.insert(fields.begin(),
                    is_compact || names.size() == 1 ? wrapped_list(key, names) : block_list(key, names));
    absl::StrAppend(&text, "  - ", absl::StrJoin(fields, "\n    "), "\n");
  }
  return text;
}

}  // namespace assay
