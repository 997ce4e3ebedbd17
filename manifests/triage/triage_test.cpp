#include "manifests/triage/triage.h"

#include "manifests/readers/read_manifest.h"
#include "manifests/testing/testing.h"

namespace assay {
namespace {

using testing::HasSubstr;

TEST(Triage, GivesTheAgeOfCommittedLines) {
  const ScratchFile file("-list.txt", "test_det\n");
  const std::string commit =
      "cd '" + file.path().parent_path().string() +
      "' && git init -q && git add . && git -c user.name=a "
      "-c user.email=a@example.org -c commit.gpgsign=false commit -qm list --date=2026-12-01T12:00:00Z";
  EXPECT_EQ(value_of(triage(file.path(), {}, {})).entries[0].age_days, std::nullopt);
  if (std::system(commit.c_str()) != 0) GTEST_SKIP() << "needs git";  // NOLINT(bugprone-command-processor)
  ASSERT_TRUE(write_file(file.path(), "test_new\ntest_det\n").ok());
  const Triage result = value_of(triage(file.path(), {}, {.manifest = {.today = "2026-12-31"}}));
  EXPECT_EQ(result.entries[0].age_days, std::nullopt);
  EXPECT_EQ(result.entries[1].age_days, 30);
  EXPECT_EQ(result.entries[1].changed_on, "2026-12-01");
}

TEST(Triage, WritesJsonEvenOfTextThatIsNotUtf8) {
  const ScratchFile file("list.txt", "test_abs # caf\xE9\n");
  std::string json = triage_json(value_of(triage(file.path(), sample_run(), {.blame = false})), sample_run());
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_THAT(json, testing::StartsWith(R"({"format":1,)"));
  EXPECT_THAT(
      json,
      HasSubstr(
          R"("entries":[{"line":1,"text":"test_abs","status":"disabled","matches":["test_abs"],"findings":["stale"])"));
}

TEST(Convert, KeepsTheMeaningOrSaysThatItCannot) {
  const auto converted = [](const char* name, const char* text, const char* dialect) {
    return value_of(convert_manifest(ScratchFile(name, text).path(), dialect));
  };
  EXPECT_EQ(class_of(parsed("a.yaml", converted("a", "# none yet\n", "tract").text), {"test_a"}), "unsupported");

  for (const Conversion& conversion : {converted("a", R"({"current_failing_tests": [" test_a", "  "]})", "onnxruntime"),
                                       converted("a", "['test_*']\nstatus = 'flaky'\n", "burn")}) {
    EXPECT_EQ(class_of(parsed("a.yaml", conversion.text), {"test_a"}), "regression");
    EXPECT_THAT(conversion.warnings.at(0), HasSubstr("is left out"));
  }
  EXPECT_THAT(converted("a", "-Conv*", "gtest").warnings.at(0), HasSubstr("without its suite"));
}

TEST(Init, ExcusesTheRunWithRulesWhereItCan) {
  std::vector<TestRecord> run = sample_run();
  for (const char* name : {"test_if", "test_if_seq"})
    run.push_back({{name, "node", {"If"}, {"float32"}, 13}, Outcome::kRefused, "If: \"no\" # kernel\nmore"});
  const Manifest manifest = parsed("a.yaml", initial_manifest(run));
  ASSERT_EQ(manifest.entries.size(), 4);
  EXPECT_EQ(manifest.entries[0].text, "ops: [If]");
  EXPECT_EQ(manifest.entries[0].reason, "If: \"no\" # kernel");
  for (const TestRecord& record : run) {
    const char* excused = record.outcome == Outcome::kRefused ? "unsupported" : "disabled";
    EXPECT_EQ(class_of(manifest, record.facts, *record.outcome), record.passed() ? "passing" : excused);
  }
  EXPECT_TRUE(parsed("a.yaml", initial_manifest({})).entries.empty());
}

TEST(Convert, KeepsEveryVerdictAndTolerance) {
  for (const auto& sample : std::filesystem::directory_iterator("test_data/manifests/before")) {
    SCOPED_TRACE(sample.path());
    const Manifest theirs = value_of(read_manifest(sample));
    const Manifest ours = parsed("a.yaml", value_of(convert_manifest(sample)).text);
    for (const TestRecord& record : sample_run()) {
      for (const ManifestOptions& options : {ManifestOptions{}, {.providers = {"DNNL", "IE_CPU"}, .os = "windows"}}) {
        EXPECT_EQ(class_of(ours, record.facts, Outcome::kError, options),
                  class_of(theirs, record.facts, Outcome::kError, options));
      }
      EXPECT_EQ(value_of(Classifier::of({ours}, {})).plan(record.facts).atol,
                value_of(Classifier::of({theirs}, {})).plan(record.facts).atol);
    }
  }
}

TEST(Explain, ShowsTheLineThatDecidesAndThoseThatDoNot) {
  const std::string file = "test_data/manifests/before/onnxruntime.jsonc";
  EXPECT_EQ(value_of(explain_test({file}, {"test_abs"}, {})).text,
            file + ":8: ^test_abs: disabled: sign [decides]\n" + file +
                ":11: ^test_abs: disabled [not for this backend, provider, platform or opset]\n");
  EXPECT_THAT(value_of(explain_test({file}, {"test_sin"}, {})).text, HasSubstr("No entry excuses test_sin"));
}

}  // namespace
}  // namespace assay
