// burn-onnx's expectations.toml: a table for every test, those that pass included.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "manifests/entries/spelling.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/toml_parser.h"
#include "re2/re2.h"

namespace assay {
namespace {

void read_table(Manifest& manifest, const std::vector<Line>& lines, const toml::key& name, const toml::node& node) {
  static const std::vector<std::string> kKeys = {"status", "reason", "tracking", "wontfix"};
  static const std::vector<std::string> kStatuses = {"pass", "skip-codegen", "skip-compile", "fail-compare", "flaky"};
  const auto report = [&](int line, std::string cause) {
    add_problem(manifest, line, lines.at(line - 1).text, std::move(cause));
  };
  const int first = name.source().begin.line;
  if (!node.is_table()) return report(first, "not a test's table");
  const toml::table& table = *node.as_table();
  int last = first;
  for (const auto& [key, value] : table) {
    last = std::max<int>(last, value.source().end.line);
    if (std::ranges::count(kKeys, key.str()) == 0)
      report(key.source().begin.line, unknown_word("key", key.str(), kKeys));
  }
  const std::string status = absl::AsciiStrToLower(table["status"].value_or(std::string()));
  if (status.empty()) return report(first, "the table has no status");
  if (std::ranges::count(kStatuses, status) == 0) {
    return report(table["status"].node()->source().begin.line, unknown_word("status", status, kStatuses));
  }

  Entry entry{.line = first, .text = std::string(name.str()), .section = status, .pattern = {std::string(name.str())}};
  if (status.starts_with("skip") || table["wontfix"].value_or(false)) entry.status = EntryStatus::kUnsupported;
  if (status == "pass") entry.status = EntryStatus::kAllowed;
  if (status == "flaky") entry.when.unevaluated = "it is flaky";
  entry.reason = table["reason"].value_or(std::string());
  entry.issue = table["tracking"].value_or(std::string());
  if (lines.at(first - 1).text.starts_with('[')) {
    const Line& last_line = lines[std::min<size_t>(last, lines.size()) - 1];
    entry.item = {span_of(manifest, lines[first - 1].text).begin, span_of(manifest, last_line.text).end};
  }
  add_entry(manifest, std::move(entry));
}

// The parser recurses on each part of a dotted key, with no limit of its own.
void refuse_deep_keys(const std::vector<Line>& lines) {
  static const LazyRE2 kDeepKey = {R"re((?:(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')\s*\.\s*){32})re", RE2::Latin1};
  for (const Line& line : lines) {
    if (RE2::PartialMatch(line.text, *kDeepKey)) throw ReadError(line.number, "nested too deeply for a skip list");
  }
}

void read_burn_list(Manifest& manifest) {
  const std::vector<Line> lines = split_lines(manifest.text);
  refuse_deep_keys(lines);
  try {
    for (const auto& [name, node] : toml::parse(manifest.text)) read_table(manifest, lines, name, node);
  } catch (const toml::parse_error& error) {
    throw ReadError(error.source().begin.line, absl::StrCat("not valid TOML: ", error.description()));
  }
  std::ranges::stable_sort(manifest.entries, {}, &Entry::line);
}

bool recognises_burn(const Manifest& manifest) {
  return extension_of(manifest) == ".toml" || contains_match(manifest.text, R"(^\[test_\w+\]\s*status\s*=)");
}

// The file must name every test, so a fixed one stays, less what described its failure.
std::string promote_in_burn(const Entry&, std::string_view item) {
  static const LazyRE2 kDetail = {
      R"re(\r?\n[ \t]*(?:reason|tracking|wontfix)[ \t]*=[ \t]*(?s:""".*?"""|'''.*?''')?[^\r\n]*)re"};
  static const LazyRE2 kStatus = {R"re((\n[ \t]*status[ \t]*=[ \t]*["'])[\w-]+)re"};
  std::string table(item);
  RE2::GlobalReplace(&table, *kDetail, "");
  RE2::Replace(&table, *kStatus, "\\1pass");
  return table;
}

}  // namespace

const Dialect kBurnDialect = {
    .name = "burn", .recognises = recognises_burn, .read = read_burn_list, .promote = promote_in_burn};

}  // namespace assay
