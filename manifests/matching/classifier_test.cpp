#include "manifests/matching/classifier.h"

#include "manifests/testing/testing.h"

namespace assay {
namespace {

using enum Outcome;
using TestClass::kDisabled, TestClass::kFixed, TestClass::kPassing, TestClass::kRegression, TestClass::kSkipped,
    TestClass::kUnsupported;
using testing::HasSubstr;

constexpr char kList[] = R"(format: 1
entries:
  - tests: [test_exact, "test_glob_*"]
    status: disabled
  - ops: [Det]
    types: [FLOAT16, double]
    status: unsupported
  - tests: [test_picky]
    status: disabled
    expect: mismatch
    message: "output \\d"
    expires: 2027-06-01
  - {tests: test_hangs, status: unsupported, run: false}
  - {tests: test_lrn, tolerance: {rtol: 0.005}}
  - {tests: test_mac, status: disabled, when: {backend: onnxruntime, os: macos}}
  - {tests: "test_ex*", status: unsupported}
  - {opsets: ["<7"], status: disabled, expect: any}
)";

Classifier classifier(const ManifestOptions& options = {}) {
  return value_of(Classifier::of({parsed("list.yaml", kList)}, options));
}

TEST(Classifier, FollowsTheTable) {
  const TestFacts det = {"test_det", "node", {"Det"}, {"float16"}, 22};
  const struct {
    TestFacts test;
    Outcome outcome;
    bool passed_before;
    TestClass expected;
  } rows[] = {
      {{"test_abs"}, kPass, false, kPassing},
      {det, kPass, false, kPassing},
      {{"test_exact"}, kPass, false, kFixed},
      {{"test_glob_a"}, kPass, false, kFixed},
      {det, kRefused, false, kUnsupported},
      {det, kMismatch, false, kRegression},
      {{"test_det", "", {"Det"}, {"float32"}}, kRefused, false, kRegression},
      {{"test_old", "", {}, {}, 6}, kCrash, false, kDisabled},
      {{"test_exact"}, kCrash, false, kDisabled},
      {{"test_Exact"}, kCrash, false, kRegression},
      {{"test_exact"}, kCrash, true, kDisabled},
      {{"test_glob_a"}, kCrash, true, kRegression},
      {{"test_glob_a", "", {"Det"}, {"float64"}}, kCrash, false, kDisabled},
      {{"test_lrn"}, kMismatch, false, kRegression},
      {{"test_mac"}, kError, false, kRegression},
      {{"test_hangs"}, kNotRun, true, kUnsupported},
      {{"test_exact"}, kNotRun, false, kDisabled},
      {{"test_abs"}, kNotRun, false, kSkipped},
      {{"test_abs"}, kNotRun, true, kRegression},
  };
  const Classifier lists = classifier();
  for (const auto& row : rows) {
    EXPECT_EQ(lists.classify(row.test, row.outcome, "", row.passed_before).test_class, row.expected) << &row - rows;
  }
}

TEST(Classifier, HoldsAFailureToWhatItsEntryExpects) {
  const Classifier lists = classifier({.today = "2027-06-01"});
  EXPECT_FALSE(lists.classify({"test_picky"}, kMismatch, "in output 0", false).fails_run(true));
  EXPECT_EQ(lists.classify({"test_picky"}, kMismatch, "shape", false).test_class, kRegression);
  const Verdict crash = lists.classify({"test_picky"}, kCrash, "output 0", false);
  EXPECT_EQ(crash.remark, "the entry expects mismatch");
  EXPECT_EQ(crash.entry->line, 8);
  const Verdict late = classifier({.today = "2027-06-02"}).classify({"test_picky"}, kMismatch, "output 0", false);
  EXPECT_TRUE(late.fails_run(true));
  EXPECT_FALSE(late.fails_run(false));
}

TEST(Classifier, PlansAndChoosesByPlatform) {
  EXPECT_FALSE(classifier().plan({"test_hangs"}).run);
  EXPECT_EQ(classifier().plan({"test_lrn"}).rtol, 0.005);
  EXPECT_EQ(classifier().plan({"test_lrn"}).atol, std::nullopt);
  EXPECT_EQ(class_of(parsed("a.yaml", kList), {"test_mac"}, kError, {.backend = "onnxruntime", .os = "Darwin"}),
            "disabled");
}

TEST(Classifier, LetsTheLaterManifestWin) {
  const Manifest later = parsed("b.yaml", "entries: [{tests: test_exact, status: unsupported}]");
  const Classifier lists = value_of(Classifier::of({parsed("a.yaml", kList), later}, {}));
  EXPECT_EQ(lists.classify({"test_exact"}, kError, "", false).entry->file, "b.yaml");
}

TEST(YamlReader, NamesTheLineAndTheRightWord) {
  const std::string head = "format: 1\nentries:\n  - tests: [a]\n";
  EXPECT_EQ(error_of("m.yaml", head + "    staus: disabled\n"),
            "m.yaml:4: unknown key 'staus'; did you mean 'status'?");
  EXPECT_EQ(error_of("m.yaml", head + "    status: disable\n"),
            "m.yaml:4: unknown status 'disable'; did you mean 'disabled'?");
  EXPECT_THAT(error_of("m.yaml", head), HasSubstr("m.yaml:3: the entry needs a 'status'"));
  EXPECT_THAT(error_of("m.yaml", head + "    expires: 01/02/2027\n"), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of("m.yaml", head + "    types: [flaot16]\n"), HasSubstr("did you mean 'float16'?"));
  EXPECT_THAT(error_of("m.yaml", "novel: 1\nformat: 2\n"), HasSubstr("m.yaml:2: format 2 is newer"));
  EXPECT_THAT(error_of("m.yaml", "entries: [a"), HasSubstr("not valid YAML"));
}

TEST(NgraphReader, TakesStatusFromCommentsAndHonoursQualifiers) {
  const Manifest list = parsed("unit_test.manifest",
                               "# f16 is not supported\r\nhalf\r\nINTERPRETER.mine\r\n\r\nbare\r\n"
                               "IE_CPU.theirs # wrong sum\r\nIE_CPU/Fixture.typed\r\nfoo_*\r\n");
  EXPECT_EQ(list.entries[1].reason, "f16 is not supported");
  EXPECT_EQ(list.entries[3].reason, "wrong sum");
  EXPECT_EQ(list.problems.at(0).line, 8);
  EXPECT_EQ(class_of(list, {"mine", "ngraph"}), "unsupported");
  EXPECT_EQ(class_of(list, {"mine", "IE_CPU"}), "regression");
  EXPECT_EQ(class_of(list, {"DISABLED_bare", "IE_CPU"}, kNotRun), "disabled");
  EXPECT_EQ(class_of(list, {"theirs"}), "regression");
  EXPECT_EQ(class_of(list, {"theirs"}, kError, {.providers = {"IE_CPU"}}), "disabled");
  EXPECT_EQ(class_of(list, {"theirs/0", "IE_CPU/Fixture"}), "regression");
  EXPECT_EQ(class_of(list, {"typed/0", "IE_CPU/Fixture"}), "disabled");
}

}  // namespace
}  // namespace assay
