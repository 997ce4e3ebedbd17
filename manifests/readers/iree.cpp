// IREE's test configurations: arrays of paths by the stage that fails, or a map from tests to outcomes.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "manifests/entries/spelling.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/json_tree.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"

namespace assay {
namespace {

using Kind = JsonNode::Kind;
using enum EntryStatus;

constexpr char kOutcomesKey[] = "tests_and_expected_outcomes";

struct Stage {
  std::string word;
  EntryStatus status;
  std::string_view reason;
};

const std::vector<Stage> kArrays = {{"skip_compile_tests", kDisabled, "not compiled"},
                                    {"skip_run_tests", kDisabled, "compiled, but not run"},
                                    {"expected_compile_failures", kUnsupported, "does not compile"},
                                    {"expected_run_failures", kDisabled, "fails when run"}};
const std::vector<Stage> kOutcomes = {{"pass", kAllowed, ""},
                                      {"skip", kDisabled, "not run"},
                                      {"fail-import", kUnsupported, "does not import"},
                                      {"fail-compile", kUnsupported, "does not compile"},
                                      {"fail-run", kDisabled, "fails when run"}};

// Reports a word that is not among the stages.
const Stage* find_stage(Manifest& manifest, const JsonNode& node, std::string_view word,
                        const std::vector<Stage>& stages) {
  const auto found = std::ranges::find(stages, absl::AsciiStrToLower(word), &Stage::word);
  if (found != stages.end()) return &*found;
  std::vector<std::string> words(stages.size());
  std::ranges::transform(stages, words.begin(), &Stage::word);
  add_json_problem(manifest, node, unknown_word("word", word, words));
  return nullptr;
}

void read_tests(Manifest& manifest, const JsonNode& node, const std::vector<std::string>& reasons) {
  const bool is_map = node.key == kOutcomesKey;
  const Stage* stage = is_map ? nullptr : find_stage(manifest, node, node.key, kArrays);
  if (!is_map && stage == nullptr) return;
  if (node.kind != (is_map ? Kind::kObject : Kind::kArray)) {
    return add_json_problem(manifest, node, is_map ? "not an object" : "not an array");
  }
  const int list = add_json_list(manifest, node);
  for (const JsonNode& item : node.children) {
    if (item.kind != Kind::kString) {
      add_json_problem(manifest, item, "not a string");
      continue;
    }
    if (is_map) stage = find_stage(manifest, item, item.string, kOutcomes);
    if (stage == nullptr) continue;
    if (item.key == "default") {
      manifest.is_allow_list = stage->status != kAllowed;
      continue;
    }
    Entry entry = json_entry(node, item, list);
    const std::string folder = entry.text.substr(entry.text.find_last_of("/\\") + 1);
    entry.pattern = is_map ? listed_name(entry.text) : Pattern{folder.empty() ? entry.text : folder};
    entry.pattern.syntax = Syntax::kExact;
    entry.status = stage->status;
    set_reason(entry, reasons[entry.line].empty() ? stage->reason : reasons[entry.line]);
    add_entry(manifest, std::move(entry));
  }
}

void read_iree_list(Manifest& manifest) {
  const std::vector<std::string> reasons = json_reasons(manifest);
  for (const JsonNode& node : read_json_object(manifest).children) {
    if (node.key != "config_name" && !node.key.ends_with("_flags")) read_tests(manifest, node, reasons);
  }
}

bool recognises_iree(const Manifest& manifest) {
  return contains_match(manifest.text,
                        R"(\b(iree_compile_flags|skip_(compile|run)_tests|expected_(compile|run)_failures|)"
                        R"(tests_and_expected_outcomes)["']?\s*:)");
}

std::string promote_in_iree(const Entry& entry, std::string_view item) {
  return entry.section == kOutcomesKey ? absl::StrCat(item.substr(0, entry.name.begin - entry.item.begin), "\"pass\"")
                                       : "";
}

}  // namespace

const Dialect kIreeDialect = {.name = "iree",
                              .recognises = recognises_iree,
                              .read = read_iree_list,
                              .promote = promote_in_iree,
                              .comment_marker = "//"};

}  // namespace assay
