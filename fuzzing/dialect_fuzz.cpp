// Reads, converts, audits and rewrites a list in the dialect that ASSAY_FUZZ_DIALECT names.
#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "fuzzing/target.h"
#include "manifests/entries/regex.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/testing/sample_run.h"
#include "manifests/triage/triage.h"

namespace assay::fuzzing {
namespace {

constexpr const char* kName = "list.txt";
const std::vector<TestRecord> kRun = sample_run();

void expect_spans_within_text(const Manifest& manifest) {
  for (const Entry& entry : manifest.entries) {
    for (const Span span : {entry.item, entry.name}) {
      expect(span.begin <= span.end && span.end <= manifest.text.size(), entry.text);
    }
  }
}

// A name that takes a pattern's place may overtake an entry that holds only in some runs, and give its own status.
void expect_same_classes(const Manifest& before, const Manifest& after, const ManifestOptions& options,
                         const std::string& change) {
  const bool has_conditions = std::ranges::any_of(before.entries, [](const Entry& entry) {
    return !entry.when.unevaluated.empty() || !entry.when.backends.empty() || !entry.when.systems.empty();
  });
  const auto classes_under = [&](const Manifest& manifest) {
    const absl::StatusOr<Classifier> classifier = Classifier::of({manifest}, options);
    expect_ok(classifier.status());
    std::vector<TestClass> classes;
    for (const TestRecord& test : kRun) {
      if (test.failed()) classes.push_back(classifier->classify(test.facts, *test.outcome, "", false).test_class);
    }
    if (has_conditions) std::ranges::replace(classes, TestClass::kUnsupported, TestClass::kDisabled);
    return classes;
  };
  expect(classes_under(before) == classes_under(after), change);
}

void try_conversion(const Manifest& before, const ManifestOptions& options) {
  const absl::StatusOr<Conversion> conversion = convert_manifest(before.file, options.dialect);
  expect_ok(conversion.status());
  const absl::StatusOr<Manifest> after = parse_manifest("converted.yaml", conversion->text);
  expect(after.ok(), std::string(after.status().message()) + "\n" + conversion->text);
  // Dialects differ in which spellings of a test, with its group or its device, they offer to such patterns.
  const bool names_alone = std::ranges::none_of(before.entries, [](const Entry& entry) {
    const Pattern& pattern = entry.pattern;
    return pattern.syntax == Syntax::kGlob || (pattern.syntax == Syntax::kExact && pattern.text.starts_with("node"));
  });
  if (names_alone && conversion->warnings.empty()) expect_same_classes(before, *after, options, conversion->text);
}

void try_rewrite(const Manifest& before, const ManifestOptions& options) {
  const absl::StatusOr<Triage> cleaned =
      triage(before.file, kRun, {.manifest = options, .write = true, .remove_dead = true, .blame = false});
  if (!cleaned.ok()) return expect_clear(cleaned.status(), kName);
  expect(triage_json(*cleaned, kRun).starts_with('{'), "triage.json");
  if (!cleaned->written) return;
  const absl::StatusOr<Manifest> after = read_manifest(before.file, options.dialect);
  expect_ok(after.status());
  expect_same_classes(before, *after, options, cleaned->diff);
}

}  // namespace

void try_input(std::string_view bytes) {
  static const char* const kDialect = std::getenv("ASSAY_FUZZ_DIALECT");
  expect(kDialect != nullptr, "set ASSAY_FUZZ_DIALECT");
  const ManifestOptions options = {.dialect = kDialect, .os = "linux", .today = "2027-01-01"};

  expect_clear(parse_manifest(kName, std::string(bytes)).status(), kName);  // whichever dialect it is taken for
  const absl::StatusOr<Manifest> manifest = read_manifest(file_holding(kName, bytes), kDialect);
  if (!manifest.ok()) return expect_clear(manifest.status(), kName);
  expect_spans_within_text(*manifest);
  try {
    try_conversion(*manifest, options);
    try_rewrite(*manifest, options);
  } catch (const MatchLimitError& error) {
    expect(absl::StrContains(error.what(), ".txt:") || absl::StrContains(error.what(), ".yaml:"), error.what());
  }
}

}  // namespace assay::fuzzing
