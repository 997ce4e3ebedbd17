#include "manifests/triage/triage.h"

#include <algorithm>
#include <array>
#include <random>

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

TestRecord ran_on(const std::string& op, const std::string& type, const std::string& variant, Outcome outcome,
                  const std::string& message = "") {
  return {{"test_" + op + "_" + type + "_" + variant, "", {op}, {type}, 13}, outcome, message};
}

std::vector<std::string> texts_of(const Manifest& manifest) {
  std::vector<std::string> texts(manifest.entries.size());
  std::ranges::transform(manifest.entries, texts.begin(), &Entry::text);
  return texts;
}

TEST(Init, JoinsRulesAndBlamesNoTypeForWhatAnInputCauses) {
  using enum Outcome;
  std::vector<TestRecord> run = {ran_on("Abs", "bool", "a", kPass), ran_on("Pad", "float32", "constant", kPass)};
  for (const std::string variant : {"a", "b", "c"}) {
    for (const std::string type : {"int4", "uint4"})
      run.push_back(ran_on("Abs", type, variant, kRefused, "no " + type));
    run.push_back(ran_on("Pad", "int4", variant, kRefused, "no int4"));
    run.push_back(ran_on("Pad", "uint4", variant, kRefused, "no uint4"));
    for (const std::string op : {"If", "Loop"})
      run.push_back(ran_on(op, "float32", variant, kRefused, op + " is unknown"));
    for (const char* type : {"bool", "float32"})
      run.push_back(ran_on("Pad", type, variant, kRefused, "pads must be constant"));
  }
  EXPECT_THAT(texts_of(parsed("a.yaml", initial_manifest(run))),
              testing::ElementsAre("ops: [If, Loop]", "types: [int4, uint4]", "test_Pad_bool_*", "test_Pad_float32_a",
                                   "test_Pad_float32_b", "test_Pad_float32_c"));
}

TEST(Init, DoesNotExcuseATypeInAllOperatorsForTheFailuresOfOne) {
  std::vector<TestRecord> run = {ran_on("Add", "float32", "a", Outcome::kPass)};
  for (const char* variant : {"a", "b", "c"})
    run.push_back(ran_on("Add", "float64", variant, Outcome::kError, "no double"));
  const Manifest manifest = parsed("a.yaml", initial_manifest(run));
  EXPECT_EQ(class_of(manifest, ran_on("Add", "float64", "new", Outcome::kError).facts), "disabled");
  EXPECT_EQ(class_of(manifest, ran_on("Mul", "float64", "a", Outcome::kError).facts), "regression");
  EXPECT_THAT(texts_of(parsed("a.yaml", initial_manifest(run, true))),
              testing::ElementsAre("test_Add_float64_a", "test_Add_float64_b", "test_Add_float64_c"));
}

TEST(Init, KeepsTheOperatorsNameInALongMessage) {
  const std::string message =
      "Loading failed: " + std::string(400, '.') + " there is no kernel for Det(22) " + std::string(400, '.');
  const std::string reason =
      parsed("a.yaml", initial_manifest({ran_on("Det", "float32", "a", Outcome::kRefused, message)}))
          .entries.at(0)
          .reason;
  EXPECT_THAT(reason, testing::AllOf(HasSubstr("Loading failed"), HasSubstr("no kernel for Det(22)")));
  EXPECT_LT(reason.size(), 220);
}

TEST(Init, ExcusesEachFailureAndCoversNoPassWhateverFails) {
  using enum Outcome;
  std::mt19937 random(11);
  for (int round = 0; round < 30; ++round) {
    std::vector<TestRecord> run;
    for (const char* op : {"Add", "Cast", "Pad", "If"}) {
      for (const char* type : {"int8", "uint8", "float16", "bfloat16"}) {
        Outcome outcome = kPass;
        for (const char* variant : {"a", "a2", "a3", "b_a", "b_c"}) {
          if (random() % 3 == 0)
            outcome = std::array{kPass, kRefused, kRefused, kError, kMismatch, kCrash}[random() % 6];
          run.push_back(ran_on(op, type, variant, outcome, random() % 8 == 0 ? "rare" : "usual"));
        }
      }
    }
    for (const char* group : {"m.A", "m.B"})
      run.push_back({{"test_same[a, b]", group}, random() % 2 == 0 ? kPass : kError});
    const Classifier classifier = value_of(Classifier::of({parsed("a.yaml", initial_manifest(run))}, {}));
    for (const TestRecord& record : run) {
      EXPECT_EQ(classifier.matches(record.facts).empty(), record.passed()) << record.facts.name;
      EXPECT_FALSE(classifier.classify(record.facts, *record.outcome, "", false).fails_run(true)) << record.facts.name;
    }
  }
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
  EXPECT_THAT(value_of(explain_test({file}, {"test_sin"}, {})).text, HasSubstr("No entry lists test_sin"));
}

}  // namespace
}  // namespace assay
