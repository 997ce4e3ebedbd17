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
  add(fields, "ops", entry.rule.ops);
  add(fields, "types", entry.rule.types);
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

std::string write_yaml(const std::vector<Entry>& entries, const std::vector<std::string>& comments) {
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
    if (!key.empty()) {
      std::string list = names.size() == 1 ? " " + flow(names) : "";
      for (size_t i = 0; names.size() > 1 && i < names.size(); ++i)
        absl::StrAppend(&list, "\n      - ", flow(names[i]));
      fields.insert(fields.begin(), absl::StrCat(key, ":", list));
    }
    absl::StrAppend(&text, "  - ", absl::StrJoin(fields, "\n    "), "\n");
  }
  return text;
}

}  // namespace assay
