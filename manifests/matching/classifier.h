#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "manifests/entries/outcome.h"

namespace assay {

struct Manifest;
enum class EntryStatus;

// Chooses how lists are read, and which of their entries hold.
struct ManifestOptions {
  std::string dialect;                 // empty: recognise it from the file
  std::string backend = "reference";   // what `when: {backend: ...}` and backend qualifiers are compared with
  std::vector<std::string> providers;  // further qualifiers and provider sections that hold: "IE_CPU", "DNNL"
  std::string os;                      // empty: this machine's
  std::string today;                   // YYYY-MM-DD; empty: the clock's
};

// What the manifests ask for before a test runs.
struct TestPlan {
  bool run = true;
  std::optional<double> rtol;
  std::optional<double> atol;
};

// Where an entry stands and what it says.
struct Citation {
  std::string file;
  int line = 0;  // 0 for a test that an allow list leaves out
  std::string text;
  std::string reason;
  std::string issue;
};

// An entry that names a test.
struct EntryMatch {
  Citation citation;
  EntryStatus status;
  bool holds = true;     // false for another backend, provider, platform or opset
  bool decides = false;  // it gives a failure of the test its class
};

struct Verdict {
  TestClass test_class = TestClass::kPassing;
  std::optional<Citation> entry;  // the entry that won, even where it does not excuse the failure
  std::string remark;             // why it does not: "the entry expects refused"
  bool expired = false;

  bool fails_run(bool strict) const {
    return test_class == TestClass::kRegression ||
           (strict && (test_class == TestClass::kFixed || test_class == TestClass::kUnjudged || expired));
  }
};

// Whether the test passed, or failed in a way that someone has looked at or now must. A run needs one such test: an
// allow list that names none of its tests excuses them all unseen.
inline bool shows_something(Outcome outcome, const Verdict& verdict) {
  const bool is_left_out = verdict.test_class == TestClass::kUnsupported && verdict.entry && verdict.entry->line == 0;
  return is_judged(outcome) && !is_left_out;
}

// Applies manifests to tests. Safe to use from several threads. A regex that backtracks past its limit on a test
// throws std::runtime_error, with its file and line.
class Classifier {
 public:
  static absl::StatusOr<Classifier> load(const std::vector<std::filesystem::path>& files,
                                         const ManifestOptions& options);
  static absl::StatusOr<Classifier> of(std::vector<Manifest> manifests, const ManifestOptions& options);

  TestPlan plan(const TestFacts& test) const;
  Verdict classify(const TestFacts& test, Outcome outcome, std::string_view message, bool passed_in_baseline) const;

  // The one that decides comes first.
  std::vector<EntryMatch> matches(const TestFacts& test) const;

  // Lines that a reader could not interpret, each as "file:line: cause".
  std::vector<std::string> warnings() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace assay
