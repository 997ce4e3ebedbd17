// onnx_backend_test_series_filters.jsonc: arrays of regexes, under keys that say when they apply.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "manifests/entries/spelling.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/json_tree.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"

namespace assay {
namespace {

using Kind = JsonNode::Kind;
using Names = std::vector<std::string>;

constexpr int kHighestOpset = 99;

// The names that switch on the section with this suffix.
Names providers_of(std::string_view suffix) {
  Names cpu = {"OPENVINO_CPU", "OPENVINO_CPU_FP32", "OPENVINO_CPU_FP16"};
  Names gpu = {"OPENVINO_GPU", "OPENVINO_GPU_FP32", "OPENVINO_GPU_FP16"};
  const std::string name = absl::AsciiStrToUpper(suffix);
  if (std::ranges::count(cpu, name) > 0) return cpu;
  if (name == gpu[0]) return gpu;
  if (name == "OPENVINO_OPSET18")
    return {"OPENVINO", "OPENVINO_opset18", "OPENVINO_NPU", cpu[0], cpu[1], cpu[2], gpu[0], gpu[1], gpu[2]};
  if (name == "PURE_DML") return {"DML", "pure_DML"};
  if (name == "NODEJS_BINDING") return {"nodejs", "nodejs_binding"};
  return {std::string(suffix)};
}

// What a key says of its entries. onnxruntime reads no other keys, so theirs hold only where asked for by name.
Entry section_of(Manifest& manifest, const JsonNode& node) {
  static const std::pair<std::string, std::string_view> kKeys[] = {
      {"current_failing_tests", ""},
      {"failing_permanently", "fails permanently"},
      {"tests_with_pre_opset7_dependencies", "needs an opset before 7"},
      {"unsupported_usages", "unsupported usage"},
      {"test_with_types_disabled_due_to_binary_size_concerns", "type left out to keep the binary small"}};
  Names known;
  for (const auto& [key, reason] : kKeys) {
    known.push_back(key);
    std::string_view suffix = node.key;
    if (!absl::ConsumePrefix(&suffix, key) || !(suffix.empty() || absl::ConsumePrefix(&suffix, "_"))) continue;
    return {.when = {.backends = suffix.empty() ? Names() : providers_of(suffix)},
            .status = reason.empty() ? EntryStatus::kDisabled : EntryStatus::kUnsupported,
            .reason = std::string(reason)};
  }
  add_json_problem(manifest, node, absl::StrCat("its entries are not applied: ", unknown_word("key", node.key, known)));
  return {.when = {.backends = {node.key}}};
}

std::vector<OpsetRange> opsets_matching(const std::string& pattern) {
  const Regex regex(from_python_regex(pattern));
  std::vector<OpsetRange> opsets;
  for (int opset = 1; opset <= kHighestOpset; ++opset) {
    if (!regex.is_found_in(absl::StrCat("opset", opset))) continue;
    if (opsets.empty() || opsets.back().last != opset - 1) opsets.push_back({opset});
    opsets.back().last = opset;
  }
  return opsets;
}

void read_section(Manifest& manifest, const JsonNode& node, const std::vector<std::string>& reasons) {
  const Entry section = section_of(manifest, node);
  const int list = add_json_list(manifest, node);
  for (const JsonNode& item : node.children) {
    const bool is_pair = item.kind == Kind::kArray && item.children.size() == 2;
    const JsonNode& regex = is_pair ? item.children[1] : item;
    Entry entry = json_entry(node, regex, list);
    if (is_pair && item.children[0].kind == Kind::kString) entry.rule.opsets = opsets_matching(item.children[0].string);
    if (regex.kind != Kind::kString || (is_pair && entry.rule.opsets.empty())) {
      add_json_problem(manifest, item, "not a regex, or a pair of regexes for an opset and a test");
      continue;
    }
    entry.item = item.member;
    entry.pattern = {without_posix_classes(entry.text), Syntax::kRegexSearch, NameForm::kDevice};
    entry.when = section.when;
    entry.status = section.status;
    set_reason(entry, reasons[entry.line].empty() ? section.reason : reasons[entry.line]);
    add_entry(manifest, std::move(entry));
  }
}

void read_filters_list(Manifest& manifest) {
  const std::vector<std::string> reasons = json_reasons(manifest);
  for (const JsonNode& node : read_json_object(manifest).children) {
    if (node.kind == Kind::kArray) {
      read_section(manifest, node, reasons);
    } else {
      add_json_problem(manifest, node, "not an array of regexes");
    }
  }
}

bool recognises_filters(const Manifest& manifest) {
  return contains_match(
      manifest.text,
      R"re("(current_failing_tests|failing_permanently|unsupported_usages|tests_with_pre_opset7)\w*"\s*:)re");
}

std::string spell_in_filters(const Regex& pattern, const Entry& entry, const TestFacts& test) {
  const std::string regex = spell_device_regex(pattern, entry, test);
  // onnxruntime cuts a line at `//`, even inside a string.
  return absl::StrCat("\"", absl::StrReplaceAll(regex, {{"\\", "\\\\"}, {"\"", "\\\""}, {"/", "\\/"}}), "\"");
}

}  // namespace

const Dialect kOnnxruntimeDialect = {.name = "onnxruntime",
                                     .recognises = recognises_filters,
                                     .read = read_filters_list,
                                     .spell = spell_in_filters,
                                     .comment_marker = "//"};

}  // namespace assay
