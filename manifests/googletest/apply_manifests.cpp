#include "manifests/googletest/apply_manifests.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace assay {
namespace {

TestFacts facts_of(const testing::TestInfo& test) { return {test.name(), test.test_suite_name()}; }

// The process that is in the middle of its tests. A death test's child is not: it gets no events.
pid_t unfinished_process = 0;

// Code under test that calls exit(0) would pass for a whole run.
void fail_if_unfinished() {
  if (unfinished_process != getpid()) return;
  std::puts("[ MANIFEST ] the program exited before its tests had finished");
  std::fflush(nullptr);
  std::_Exit(1);
}

class Judge : public testing::EmptyTestEventListener {
 public:
  Judge(Classifier classifier, bool strict)
      : classifier_(std::move(classifier)),
        strict_(strict),
        is_whole_run_(GTEST_FLAG_GET(filter) == "*" && std::getenv("GTEST_TOTAL_SHARDS") == nullptr) {}

  // GoogleTest's own verdict stands unless it is owed to tests alone, and all of them are excused.
  int exit_status(int status) const { return is_red_ || (status != 0 && !has_excused_) ? 1 : 0; }

  void OnTestProgramStart(const testing::UnitTest&) override { unfinished_process = getpid(); }

  void OnTestEnd(const testing::TestInfo& test) override {
    const testing::TestResult& result = *test.result();
    std::string message;
    for (int i = 0; i < result.total_part_count(); ++i)
      absl::StrAppend(&message, result.GetTestPartResult(i).message(), "\n");
    Outcome outcome = result.Skipped() ? outcome_of_skip(message) : Outcome::kPass;
    if (result.Failed()) outcome = absl::StrContains(message, "C++ exception") ? Outcome::kError : Outcome::kMismatch;

    const Verdict verdict = classifier_.classify(facts_of(test), outcome, message, false);
    ++counts_[verdict.test_class];
    is_red_ |= verdict.fails_run(strict_);
    has_judged_ |= shows_something(outcome, verdict);
    has_unjudged_ |= outcome == Outcome::kUnjudged;
    has_outcome_ |= is_judged(outcome);
    has_excused_ |= result.Failed();
    if (!verdict.entry && verdict.test_class != TestClass::kRegression) return;
    absl::StrAppend(&report_, "[ MANIFEST ] ", to_string(verdict.test_class), ": ", test.test_suite_name(), ".",
                    test.name());
    if (verdict.entry)
      absl::StrAppend(&report_, " (", verdict.entry->file, ":", verdict.entry->line, ") ", verdict.entry->reason);
    absl::StrAppend(&report_, verdict.remark.empty() ? "" : "; ", verdict.remark,
                    verdict.expired ? "; expired\n" : "\n");
  }

  void OnTestSuiteEnd(const testing::TestSuite& suite) override { is_red_ |= suite.ad_hoc_test_result().Failed(); }

  void OnTestProgramEnd(const testing::UnitTest& tests) override {
    unfinished_process = 0;
    is_red_ |= tests.ad_hoc_test_result().Failed();
    // CTest runs each test by itself, and that one may well be held back.
    if (has_judged_ || !is_whole_run_) return;
    report_ += "[ MANIFEST ] no test was judged\n";
    // Tests that are all unjudged fail only a strict run.
    is_red_ |= has_outcome_ || !has_unjudged_;
  }

  void print_report() const {
    if (counts_.empty() && report_.empty()) return;
    std::string totals;
    for (const auto& [test_class, count] : counts_)
      absl::StrAppend(&totals, totals.empty() ? "" : ", ", count, " ", to_string(test_class));
    std::printf("%s[ MANIFEST ] %s\n", report_.c_str(), totals.c_str());
  }

 private:
  Classifier classifier_;
  bool strict_;
  bool is_whole_run_;
  bool is_red_ = false;
  bool has_judged_ = false;
  bool has_unjudged_ = false;
  bool has_outcome_ = false;  // a pass or a failure, even one that an allow list leaves out
  bool has_excused_ = false;
  std::map<TestClass, int> counts_;
  std::string report_;
};

// Adds the tests that must not run to the negative half of the user's own filter.
void filter_out_tests(const Classifier& classifier, bool skip_listed) {
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::string filter = GTEST_FLAG_GET(filter);
  bool has_negatives = absl::StrContains(filter, '-');
  for (int s = 0; s < tests.total_test_suite_count(); ++s) {
    const testing::TestSuite& suite = *tests.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const TestFacts test = facts_of(*suite.GetTestInfo(t));
      const bool is_listed = skip_listed && classifier.classify(test, Outcome::kNotRun, "", false).entry;
      if (!is_listed && classifier.plan(test).run) continue;
      absl::StrAppend(&filter, has_negatives ? ":" : "-", test.group, ".", test.name);
      has_negatives = true;
    }
  }
  GTEST_FLAG_SET(filter, filter);
}

}  // namespace

int run_all_tests(const GoogleTestOptions& options) {
  const absl::StatusOr<Classifier> classifier = Classifier::load(options.manifests, options.reading);
  if (!classifier.ok()) {
    std::fprintf(stderr, "%s\n", std::string(classifier.status().message()).c_str());
    return 2;
  }
  for (const std::string& warning : classifier->warnings()) std::fprintf(stderr, "%s\n", warning.c_str());
  Judge judge(*classifier, options.strict);
  filter_out_tests(*classifier, options.skip_listed);
  // It would stop at an excused failure, and the tests after that would count as skipped.
  if (!options.manifests.empty()) GTEST_FLAG_SET(fail_fast, false);
  std::atexit(fail_if_unfinished);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(&judge);
  const int status = RUN_ALL_TESTS();
  listeners.Release(&judge);
  judge.print_report();
  return judge.exit_status(status);
}

}  // namespace assay
