#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "manifests/audit/audit.h"
#include "manifests/audit/causes.h"
#include "manifests/entries/manifest.h"
#include "manifests/entries/test_record.h"
#include "manifests/matching/classifier.h"

// One call for each command that works on a list. Wherever `records` or `suite` is asked for, give every test of the
// suite, those that did not run too: a pattern that also matches a test that is left out could be taken for stale.
namespace assay {

struct TriageOptions {
  ManifestOptions manifest;
  bool write = false;        // replace the file, in one step
  bool remove_dead = false;  // a list may serve other ONNX releases, where a dead entry lives
  bool blame = true;
};

struct Triage : Audit {
  std::string file;
  std::string dialect;
  bool is_allow_list = false;
  std::vector<Problem> problems;  // lines that could not be interpreted
  std::vector<Cause> causes;      // their tests are indices into the records
  std::string diff;               // unified; empty where there is nothing to change
  bool written = false;

  size_t count(FindingKind kind) const;  // of entries
  bool has_findings() const;
};

// assay triage
absl::StatusOr<Triage> triage(const std::filesystem::path& file, const std::vector<TestRecord>& records,
                              const TriageOptions& options);

// The text of triage.json. `records` are those that `triage` was given.
std::string triage_json(const Triage& triage, const std::vector<TestRecord>& records);

// assay manifest init: the text of a manifest under which this run has no regression.
// With `only_names` it has no rule or glob, which would also excuse tests that come later.
std::string initial_manifest(const std::vector<TestRecord>& records, bool only_names = false);

struct Conversion {
  std::string text;
  std::vector<std::string> warnings;  // "file:line: cause", for lines that are carried over only as comments
};

// assay manifest convert: any dialect in ours.
absl::StatusOr<Conversion> convert_manifest(const std::filesystem::path& file, std::string_view dialect = {});

struct Explanation {
  std::vector<EntryMatch> matches;  // the one that decides first
  TestPlan plan;
  std::vector<std::string> warnings;
  std::string text;  // all but the warnings, for a terminal
};

// assay manifest explain: the entries that match a test.
absl::StatusOr<Explanation> explain_test(const std::vector<std::filesystem::path>& files, const TestFacts& test,
                                         const ManifestOptions& options);

}  // namespace assay
