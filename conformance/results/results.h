#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "conformance/comparison/compare.h"
#include "manifests/entries/test_record.h"
#include "manifests/matching/classifier.h"

namespace assay {

// A result keeps this many bytes of its message.
inline constexpr size_t kLongestMessage = 4000;

// How a case differs from the baseline.
enum class Change { kNone, kBroke, kFixed, kFailsDifferently, kNew };

std::string_view to_string(Change change);

// A name and a group.
using TestKey = std::pair<std::string, std::string>;

// The failing test that stands for the rest of an incomplete run, in formats that have no other way to tell of it.
inline constexpr std::string_view kUnfinishedTest = "(the run)";
// The imported test that stands for a failure in a suite's or a program's set-up.
inline constexpr std::string_view kOutsideAnyTest = "(outside any test)";
// The case that stands for all the graphs that passed in a hunt. Its note begins with their number.
inline constexpr std::string_view kPassingGraphs = "(the graphs that passed)";

struct CaseResult {
  TestFacts facts;
  std::string folder;  // empty for an imported result
  Outcome outcome = Outcome::kNotRun;
  double judged = 1;  // the share of output elements that carried a demand
  std::string message;
  std::string log;
  std::vector<std::string> notes;
  double seconds = 0;
  bool flaky = false;            // it failed, then passed on the rerun
  bool unconfirmed = false;      // a pass as ONNX's runner reports it, which may hide a refusal
  std::string listed_tolerance;  // what the manifests gave it: "rtol 0.01"
  std::optional<ErrorMap> error_map;
  std::optional<double> needed_rtol;
  std::optional<double> needed_atol;
  bool is_rounding_sized = false;  // of a mismatch
  std::string passes_with;         // flags under which the same outputs pass: "--accumulator float16"
  int64_t elements = 0;            // in a failing case's tensors; 0 if unknown, or if one of them is empty

  Verdict verdict;
  Change change = Change::kNone;

  TestKey key() const { return {facts.name, facts.group}; }
};

struct Shard {
  bool exists() const { return index >= 1 && index <= count; }
  // Throws unless it exists.
  void check() const;

  int index = 1;  // from 1
  int count = 1;
};

// One run of one backend, or one shard of it: the content of results.json.
struct Results {
  std::string assay_version;
  std::string backend;
  std::string backend_version;
  std::map<std::string, std::string> backend_options;
  std::string backend_digest;  // of the program or script that --backend names
  std::string suite;
  std::string suite_version;
  std::string started;  // UTC, as 2027-01-02T03:04:05Z
  std::string night;    // a label that the shards and backends of one night share; may be empty
  double seconds = 0;
  std::vector<std::string> suite_folders;
  std::vector<std::string> manifests;
  std::vector<std::string> repeat_flags;  // what `assay test FOLDER` needs to run a case as it ran here
  bool strict = false;
  bool has_baseline = false;

  Shard shard;
  std::vector<std::string> filters;  // where they left out some of the suite
  std::string selection;             // a digest of the names that all shards share out
  int64_t planned = 0;               // the cases that this run was to hold
  std::vector<CaseResult> cases;
  std::vector<std::string> vanished;  // in the baseline, but no longer in the suite
  std::string missing_shards;         // "shard 2/4 is missing"; `planned` then counts each as large as the largest
  std::string unfinished;             // why it is incomplete, where `planned` does not show that
  std::string last_reported;          // the test at which another tool's run ended; not stored

  bool is_complete() const { return std::ssize(cases) == planned && unfinished.empty(); }
  // Whether it speaks for the whole suite, or for its shard of it.
  bool is_full() const { return is_complete() && filters.empty() && !judged_nothing(); }
  // A hunt, or a run of the folder of its findings.
  bool is_of_hunt() const { return suite == "hunt" || suite == "findings"; }
  // Whether it has cases, and none of them has passed or failed.
  bool judged_nothing() const;
  int64_t count(TestClass test_class) const;
  int64_t count(Outcome outcome) const;
  // Why the run fails, a phrase each; none if it is green.
  std::vector<std::string> findings() const;
  // "1906 passing, 8 disabled": all but the regressions, which are a finding.
  std::string tally() const;
  // "PASS: 1906 passing, 8 disabled".
  std::string headline() const;
  // "onnxruntime 1.26.0 on official 1.22.0".
  std::string title() const;
  // The night, or failing that the start.
  std::string label() const { return night.empty() ? started : night; }
  // Nothing if `started` is empty or malformed.
  std::optional<absl::Time> start_time() const;
  // As the manifest layer takes them.
  std::vector<TestRecord> records() const;
  void sort_cases();
};

inline constexpr std::array kTestClasses = {TestClass::kPassing,   TestClass::kFixed,   TestClass::kUnsupported,
                                            TestClass::kDisabled,  TestClass::kSkipped, TestClass::kUnjudged,
                                            TestClass::kRegression};

// " (provider=CUDA)", or nothing.
std::string options_note(const std::map<std::string, std::string>& backend_options);

std::string utc_now();
// Nights are put in order as text, so a label must begin with YYYY-MM-DD.
void check_night(const std::string& label);
// The date that a night or a start time begins with.
std::string date_of(const std::string& label);

}  // namespace assay
