// onnx_backend_test_series_overrides.jsonc: default tolerances, and others for tests named exactly.

#include "manifests/entries/spelling.h"
#include "manifests/readers/dialect.h"
#include "manifests/readers/entries.h"
#include "manifests/readers/json_tree.h"
#include "manifests/readers/lines.h"
#include "manifests/readers/reasons.h"

namespace assay {
namespace {

using Kind = JsonNode::Kind;

std::optional<double> tolerance_of(Manifest& manifest, const JsonNode& node) {
  if (node.kind == Kind::kNumber && node.number >= 0) return node.number;
  add_json_problem(manifest, node, "a tolerance is a number that is not negative");
  return std::nullopt;
}

void read_overrides_list(Manifest& manifest) {
  const std::vector<std::string> keys = {"rtol_default", "atol_default", "rtol_overrides", "atol_overrides"};
  const std::vector<std::string> reasons = json_reasons(manifest);
  for (const JsonNode& node : read_json_object(manifest).children) {
    const bool is_relative = node.key.starts_with("rtol");
    if (node.key == keys[0] || node.key == keys[1]) {
      (is_relative ? manifest.default_rtol : manifest.default_atol) = tolerance_of(manifest, node);
    } else if (node.key != keys[2] && node.key != keys[3]) {
      add_json_problem(manifest, node, unknown_word("key", node.key, keys));
    } else if (node.kind != Kind::kObject) {
      add_json_problem(manifest, node, "not an object of tests and tolerances");
    } else {
      const int list = add_json_list(manifest, node);
      for (const JsonNode& test : node.children) {
        Entry entry = json_entry(node, test, list);
        entry.status = EntryStatus::kTolerance;
        (is_relative ? entry.rtol : entry.atol) = tolerance_of(manifest, test);
        set_reason(entry, reasons[entry.line]);
        if (entry.rtol || entry.atol) add_entry(manifest, std::move(entry));
      }
    }
  }
}

bool recognises_overrides(const Manifest& manifest) {
  return contains_match(manifest.text, R"re("[ar]tol_(default|overrides)"\s*:)re");
}

}  // namespace

const Dialect kOnnxruntimeOverridesDialect = {.name = "onnxruntime-overrides",
                                              .recognises = recognises_overrides,
                                              .read = read_overrides_list,
                                              .has_reasons = false,
                                              .comment_marker = "//"};

}  // namespace assay
