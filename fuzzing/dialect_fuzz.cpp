// Reads, converts, audits and rewrites a list in the dialect that ASSAY_FUZZ_DIALECT names.
#include <cstdlib>
#include "fuzzing/target.h"

#include "manifests/sample_run.h"
#include "manifests/triage.h"

namespace assay::fuzzing {
namespace {

constexpr const char* kName = "list.txt";

TestClass class_under(const Classifier& classifier, const TestRecord& test) {
  return classifier.classify(test.facts, test.outcome.value_or(Outcome::kNotRun), "", false).test_class;
}

void expect_spans_within_text(const Manifest& manifest) {
  for (const Entry& entry : manifest.entries) {
    for (const Span span : {entry.item, entry.name}) {
      expect(span.begin <= span.end && span.end <= manifest.text.size(), entry.text);
    }
  }
}

void expect_conversion_to_read_back(const std::filesystem::path& file, const std::string& dialect) {
  const absl::StatusOr<Conversion> conversion = convert_manifest(file, dialect);
  expect_ok(conversion.status());
  const absl::Status read_back = parse_manifest("converted.yaml", conversion->text).status();
  expect(read_back.ok(), std::string(read_back.message()) + "\n" + conversion->text);
}

void expect_rewrite_to_keep_classes(const std::filesystem::path& file, const Classifier& before,
                                    const ManifestOptions& options) {
  const std::vector<TestRecord> run = sample_run();
  const absl::StatusOr<Triage> cleaned =
      triage(file, run, {.manifest = options, .write = true, .remove_dead = true, .blame = false});
  if (!cleaned.ok()) return;
  expect(!triage_json(*cleaned, run).empty(), "triage.json");
  if (!cleaned->written) return;
  const absl::StatusOr<Classifier> after = Classifier::load({file}, options);
  expect_ok(after.status());
  for (const TestRecord& test : run) {
    expect(!test.failed() || class_under(*after, test) == class_under(before, test),
           test.facts.name + "\n" + cleaned->diff);
  }
}

}  // namespace

void try_input(std::string_view bytes) {
  static const char* const kDialect = std::getenv("ASSAY_FUZZ_DIALECT");
  expect(kDialect != nullptr, "set ASSAY_FUZZ_DIALECT");
  const ManifestOptions options = {.dialect = kDialect, .os = "linux", .today = "2027-01-01"};

  expect_clear(parse_manifest(kName, std::string(bytes)).status(), kName);

  const absl::StatusOr<Manifest> manifest = parse_manifest(kName, std::string(bytes), kDialect);
  if (!manifest.ok()) return expect_clear(manifest.status(), kName);
  expect_spans_within_text(*manifest);
  const absl::StatusOr<Classifier> classifier = Classifier::of({*manifest}, options);
  if (!classifier.ok()) return expect_clear(classifier.status(), kName);

  const std::filesystem::path file = file_holding(kName, bytes);
  expect_conversion_to_read_back(file, kDialect);
  expect_rewrite_to_keep_classes(file, *classifier, options);
}

}  // namespace assay::fuzzing
