// Our own format. It is strict: a word that it does not know is an error, since a skipped key would change a verdict.

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "manifests/entries/patterns.h"
#include "manifests/entries/spelling.h"
#include "manifests/entries/vocabulary.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/yaml_spans.h"
#include "re2/re2.h"

namespace assay {
namespace {

constexpr int kFormat = 1;
using Words = std::vector<std::string>;
using Fields = std::map<std::string, YAML::Node>;

int line_of(const YAML::Node& node) { return std::max(node.Mark().line, 0) + 1; }

[[noreturn]] void fail(const YAML::Node& node, const std::string& cause) { throw ReadError(line_of(node), cause); }

std::string text_of(const YAML::Node& node, std::string_view what) {
  if (!node.IsScalar()) fail(node, absl::StrCat("expected a single value for ", what));
  return std::string(trim(node.Scalar()));
}

std::string word_of(const YAML::Node& node, std::string_view what, const Words& choices) {
  const std::string text = text_of(node, what);
  std::string word = absl::AsciiStrToLower(text);
  if (std::ranges::count(choices, word) == 0) fail(node, unknown_word(what, text, choices));
  return word;
}

// The keys that have a value.
Fields fields_of(const YAML::Node& node, std::string_view what, const Words& keys) {
  if (!node.IsMap()) fail(node, absl::StrCat(what, " must be a mapping with keys among ", absl::StrJoin(keys, ", ")));
  Fields fields;
  for (const auto& field : node) {
    const std::string key = word_of(field.first, "key", keys);
    if (!fields.emplace(key, field.second).second) fail(field.first, absl::StrCat("'", key, "' is given twice"));
    if (field.second.IsNull() && key != "entries" && key != "reason" && key != "issue") {
      fail(field.first, absl::StrCat("'", key, "' has no value"));
    }
  }
  std::erase_if(fields, [](const auto& field) { return field.second.IsNull(); });
  return fields;
}

// One value stands for a list of one.
std::vector<YAML::Node> items_of(const Fields& fields, const std::string& key) {
  const auto found = fields.find(key);
  if (found == fields.end()) return {};
  const YAML::Node& node = found->second;
  if (!node.IsSequence()) return {node};
  if (node.size() == 0) fail(node, absl::StrCat("'", key, "' is an empty list"));
  return {node.begin(), node.end()};
}

OpsetRange read_opsets(const YAML::Node& node) {
  static const LazyRE2 kRange = {R"((\d+)\s*(?:-|\.\.)\s*(\d+))"};
  static const LazyRE2 kBound = {R"((|<|<=|>|>=)\s*(\d{1,6}))"};
  const std::string text = text_of(node, "an opset");
  OpsetRange range;
  std::string relation;
  if (int bound = 0; RE2::FullMatch(text, *kBound, &relation, &bound)) {
    range = {bound, bound};
    if (relation.starts_with('<')) range = {1, bound - (relation == "<")};
    if (relation.starts_with('>')) range = {bound + (relation == ">"), INT_MAX};
  } else {
    RE2::FullMatch(text, *kRange, &range.first, &range.last);
  }
  if (range.first < 1 || range.last < range.first) {
    fail(node, absl::StrCat("'", text, "' is not an opset such as 13, 7-12 or \">=18\""));
  }
  return range;
}

void read_rule(const Fields& fields, Entry& entry) {
  for (const YAML::Node& op : items_of(fields, "ops")) entry.rule.ops.push_back(text_of(op, "an operator"));
  for (const YAML::Node& node : items_of(fields, "types")) {
    const std::string name = text_of(node, "a type");
    const std::optional<std::string> type = canonical_type(name);
    if (!type) fail(node, unknown_word("type", name, type_names()));
    entry.rule.types.push_back(*type);
  }
  for (const YAML::Node& node : items_of(fields, "opsets")) entry.rule.opsets.push_back(read_opsets(node));
}

void read_conditions(const YAML::Node& node, Conditions& when) {
  const Fields fields = fields_of(node, "'when'", {"backend", "os"});
  for (const YAML::Node& backend : items_of(fields, "backend")) when.backends.push_back(text_of(backend, "a backend"));
  for (const YAML::Node& item : items_of(fields, "os")) {
    const std::string name = text_of(item, "an operating system");
    const std::optional<std::string> system = canonical_system(name);
    if (!system) fail(item, unknown_word("operating system", name, system_names()));
    when.systems.push_back(*system);
  }
}

void read_tolerance(const YAML::Node& node, Entry& entry) {
  const Fields fields = fields_of(node, "'tolerance'", {"rtol", "atol"});
  if (fields.empty()) fail(node, "'tolerance' needs rtol or atol");
  for (const auto& [key, value] : fields) {
    double number = 0;
    if (!absl::SimpleAtod(text_of(value, key), &number) || !std::isfinite(number) || number < 0) {
      fail(value, absl::StrCat(key, " must be a number that is not negative, not '", value.Scalar(), "'"));
    }
    (key == "rtol" ? entry.rtol : entry.atol) = number;
  }
}

void read_expectation(const Fields& fields, Entry& entry) {
  static const Words kFailures = {"mismatch", "refused", "error", "crash", "timeout", "invalid", "unjudged", "any"};
  if (!fields.contains("expect") && entry.is_rule() && !fields.contains("tests") && !fields.contains("regex")) {
    entry.expect = {Outcome::kRefused};
  }
  bool any = false;
  for (const YAML::Node& node : items_of(fields, "expect")) {
    const std::optional<Outcome> outcome = parse_outcome(word_of(node, "outcome", kFailures));
    if (outcome) entry.expect.push_back(*outcome);
    any |= !outcome;
  }
  if (!any) return;
  // An empty list stands for every failure, but not for `unjudged`.
  using enum Outcome;
  const bool expects_unjudged = std::ranges::count(entry.expect, kUnjudged) > 0;
  entry.expect.clear();
  if (expects_unjudged) entry.expect = {kMismatch, kRefused, kError, kCrash, kTimeout, kInvalid, kUnjudged};
}

void read_detail(const std::string& key, const YAML::Node& value, Entry& entry) {
  if (key == "status") {
    const std::string status = word_of(value, "status", {"disabled", "unsupported", "allowed"});
    for (const EntryStatus choice : {EntryStatus::kDisabled, EntryStatus::kUnsupported, EntryStatus::kAllowed}) {
      if (status == to_string(choice)) entry.status = choice;
    }
  } else if (key == "reason") {
    entry.reason = text_of(value, key);
  } else if (key == "issue") {
    entry.issue = text_of(value, key);
  } else if (key == "message") {
    entry.message = text_of(value, key);
    const std::string fault = pattern_fault({entry.message, Syntax::kRegexSearch});
    if (!fault.empty()) fail(value, absl::StrCat("'message' is ", fault));
  } else if (key == "expires") {
    const std::optional<std::string> date = canonical_date(text_of(value, key));
    if (!date) fail(value, absl::StrCat("'", value.Scalar(), "' is not a date, or is ambiguous; write YYYY-MM-DD"));
    entry.expires = *date;
  } else if (key == "run") {
    if (!absl::SimpleAtob(text_of(value, key), &entry.run) && !YAML::convert<bool>::decode(value, entry.run)) {
      fail(value, absl::StrCat("'run' must be true or false, not '", value.Scalar(), "'"));
    }
  } else if (key == "when") {
    read_conditions(value, entry.when);
  } else if (key == "tolerance") {
    read_tolerance(value, entry);
  }
}

std::string describe_rule(const Fields& fields) {
  Words parts;
  for (const char* key : {"ops", "types", "opsets"}) {
    Words items;
    for (const YAML::Node& item : items_of(fields, key)) items.push_back(item.Scalar());
    if (!items.empty()) parts.push_back(absl::StrCat(key, ": [", absl::StrJoin(items, ", "), "]"));
  }
  return absl::StrJoin(parts, ", ");
}

// Each name becomes an entry of its own, so that it is audited and removed on its own.
void add_names(Manifest& manifest, const Fields& fields, const std::string& key, const Entry& shared) {
  const YAML::Node& names = fields.at(key);
  const bool is_flow = names.IsSequence() && names.Style() == YAML::EmitterStyle::Flow;
  // A list that an alias shares with another entry lies outside this one, and is not ours to edit.
  const auto is_inside = [&](Span span) { return shared.item.begin < span.begin && span.end <= shared.item.end; };
  ItemList list{.separator = is_flow || !names.IsSequence() ? ',' : '\0',
                .owner = shared.item,
                .lacks_brackets = !names.IsSequence()};
  for (const YAML::Node& node : items_of(fields, key)) {
    Entry entry = shared;
    entry.line = line_of(node);
    entry.text = text_of(node, "a test's name");
    entry.pattern = key == "regex" ? Pattern{entry.text, Syntax::kRegexSearch, NameForm::kDevice}
                                   : Pattern{entry.text, glob_or_exact(entry.text), NameForm::kPlain};
    if (entry.text.empty()) fail(node, "a test's name is empty");
    if (const std::string fault = pattern_fault(entry.pattern); !fault.empty()) fail(node, fault);
    // Imported tests may be told apart by their fixture alone: INTERPRETER.abs.
    if (key == "tests" && entry.text.find_first_of(".:") != std::string::npos) entry.pattern = listed_name(entry.text);
    entry.name = scalar_span(manifest.text, node);
    entry.item = names.IsSequence() && !is_flow ? block_item_span(manifest.text, node) : entry.name;
    if (!is_inside(entry.name) || !is_inside(entry.item)) entry.item = entry.name = {};
    entry.list = manifest.lists.size();
    list.items.push_back(entry.item);
    add_entry(manifest, std::move(entry));
  }
  manifest.lists.push_back(std::move(list));
}

void read_entry(Manifest& manifest, const YAML::Node& node, Span span) {
  static const Words kKeys = {"tests",  "regex",   "ops",   "types",   "opsets", "status", "reason",
                              "expect", "message", "issue", "expires", "when",   "run",    "tolerance"};
  const Fields fields = fields_of(node, "an entry", kKeys);
  Entry entry{.line = line_of(node), .status = EntryStatus::kTolerance, .item = span};
  // Other entries may repeat what an anchor marks, and would change with it.
  static const LazyRE2 kAnchor = {R"([:\-\[,]\s*&[\w-]+(\s|$))"};
  if (RE2::PartialMatch(manifest.at(entry.item), *kAnchor)) entry.item = {};
  read_rule(fields, entry);
  read_expectation(fields, entry);
  for (const auto& [key, value] : fields) read_detail(key, value, entry);

  if (!fields.contains("status") && !fields.contains("tolerance")) {
    fail(node, "the entry needs a 'status' (disabled or unsupported) or a 'tolerance'");
  }
  for (const char* key : {"run", "expect", "message"}) {
    if (fields.contains(key) && !entry.excuses_failure()) {
      fail(fields.at(key), absl::StrCat("'", key, "' needs the status disabled or unsupported"));
    }
  }
  manifest.is_allow_list |= entry.status == EntryStatus::kAllowed;
  if (fields.contains("tests") && fields.contains("regex")) fail(node, "give 'tests' or 'regex', not both");
  if (fields.contains("tests") || fields.contains("regex")) {
    add_names(manifest, fields, fields.contains("tests") ? "tests" : "regex", entry);
  } else if (entry.is_rule()) {
    entry.text = describe_rule(fields);
    add_entry(manifest, std::move(entry));
  } else {
    fail(node, "the entry needs 'tests', or a rule: 'ops', 'types' or 'opsets'");
  }
}

void read_entries(Manifest& manifest, const YAML::Node& entries) {
  const bool is_flow = entries.Style() == YAML::EmitterStyle::Flow;
  ItemList list{.separator = is_flow ? ',' : '\0'};
  for (const YAML::Node& node : entries) {
    list.items.push_back(is_flow ? flow_map_span(manifest.text, node) : block_item_span(manifest.text, node));
    read_entry(manifest, node, list.items.back());
  }
  // After the lists of names, so that it is tidied once they have taken their entries with them.
  manifest.lists.push_back(std::move(list));
}

// Comes before any other check, because a newer format may have keys that this one lacks.
void check_format(const YAML::Node& root) {
  if (!root.IsMap()) fail(root, "expected 'format: 1' and 'entries:'");
  for (const auto& field : root) {
    if (absl::AsciiStrToLower(field.first.Scalar()) != "format") continue;
    double format = 0;
    if (!absl::SimpleAtod(field.second.Scalar(), &format) || !(format >= 1)) fail(field.first, "'format' must be 1");
    if (format > kFormat) {
      fail(field.first,
           absl::StrCat("format ", format, " is newer than this assay reads (", kFormat, "); upgrade assay"));
    }
  }
}

// The parser's own words for these do not tell a person what to change.
std::string_view likely_slip(std::string_view text) {
  if (absl::StrContains(text, '\r') && !absl::StrContains(text, '\n')) return " (its lines end in CR alone)";
  if (contains_match(text, R"(^ *\t)")) return " (indent with spaces, not tabs)";
  if (contains_match(text, R"((^ *|[:-])\xC2\xA0)")) return " (it has no-break spaces)";
  if (contains_match(text, "^```")) return " (remove the ``` lines)";
  return contains_match(text, R"([-:,\[]\s*\*)") ? " (quote a glob that starts with *)" : "";
}

void read_yaml_list(Manifest& manifest) {
  try {
    for (const YAML::Node& root : load_documents(manifest.text)) {
      if (root.IsNull()) continue;
      check_format(root);
      const Fields fields = fields_of(root, "the manifest", {"format", "entries"});
      if (!fields.contains("entries")) continue;
      if (!fields.at("entries").IsSequence()) fail(fields.at("entries"), "'entries' must be a list");
      read_entries(manifest, fields.at("entries"));
    }
  } catch (const YAML::DeepRecursion& error) {
    throw ReadError(std::max(error.mark.line, 0) + 1, "nested too deeply for a skip list");
  } catch (const YAML::Exception& error) {
    throw ReadError(std::max(error.mark.line, 0) + 1,
                    absl::StrCat("not valid YAML: ", error.msg, likely_slip(manifest.text)));
  }
}

bool recognises_yaml(const Manifest& manifest) {
  const std::string extension = extension_of(manifest);
  return extension == ".yaml" || extension == ".yml" ||
         contains_match(manifest.text, R"re((?i)^(entries\s*:|format\s*:\s*\d)|\A\s*\{\s*"(format|entries)"\s*:)re");
}

std::string spell_in_yaml(const Regex& pattern, const Entry& entry, const TestFacts& test) {
  return (entry.pattern.syntax == Syntax::kRegexSearch ? spell_device_regex : spell_listed_name)(pattern, entry, test);
}

std::string quote_in_yaml(std::string_view name) {
  // YAML's own words, such as null and false, are shorter than this.
  static const LazyRE2 kPlainScalar = {R"([A-Za-z_][\w./-]{5,})"};
  if (RE2::FullMatch(name, *kPlainScalar)) return std::string(name);
  return absl::StrCat("'", absl::StrReplaceAll(name, {{"'", "''"}}), "'");
}

}  // namespace

const Dialect kAssayDialect = {.name = "assay",
                               .recognises = recognises_yaml,
                               .read = read_yaml_list,
                               .spell = spell_in_yaml,
                               .quote = quote_in_yaml};

}  // namespace assay
