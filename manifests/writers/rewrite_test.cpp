#include "manifests/writers/rewrite.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "manifests/readers/read_manifest.h"
#include "manifests/testing/testing.h"
#include "manifests/triage/triage.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

const TriageOptions kWrite = {.manifest = {.os = "linux"}, .write = true, .blame = false};

// Each is named for its dialect.
std::vector<fs::path> samples() {
  std::vector<fs::path> files(fs::directory_iterator("test_data/manifests/before"), {});
  EXPECT_EQ(files.size(), dialect_names().size() - 1) << "only allowed-names has no look of its own";
  return files;
}

std::string rewritten(const std::string& name, const std::string& text, const TriageOptions& options = kWrite) {
  const ScratchFile file(name, text);
  value_of(triage(file.path(), sample_run(), options));
  return file.content();
}

TEST(Rewrite, EditsEachDialectAndKeepsEveryOtherByte) {
  const auto as_on_windows = [](const std::string& text) {
    return "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
  };
  for (const fs::path& sample : samples()) {
    SCOPED_TRACE(sample);
    const std::string name = sample.filename();
    const std::string before = value_of(read_file(sample));
    const std::string after = value_of(read_file("test_data/manifests/after/" + name));
    EXPECT_EQ(parsed(name, before).problems.size(), 0);
    EXPECT_EQ(value_of(triage(sample, {}, {.blame = false})).dialect, sample.stem());
    EXPECT_EQ(rewritten(name, before), after);
    EXPECT_EQ(rewritten(name, as_on_windows(before)), as_on_windows(after));
    EXPECT_EQ(rewritten(name, after), after);
  }
}

TEST(Rewrite, NeverMakesARegressionWhateverPasses) {
  std::mt19937 random(5);
  for (const fs::path& sample : samples()) {
    for (int round = 0; round < 20; ++round) {
      std::vector<TestRecord> run = sample_run();
      for (TestRecord& record : run) record.outcome = random() % 2 == 0 ? Outcome::kPass : Outcome::kRefused;
      const Manifest before = value_of(read_manifest(sample));
      const Audit audit = value_of(audit_manifest(before, run, {}, true));
      const Manifest after = value_of(
          parse_manifest(sample, value_of(rewrite_manifest(before, audit.entries)).content, sample.stem().string()));
      for (const TestRecord& record : run) {
        if (record.failed()) {
          EXPECT_EQ(class_of(after, record.facts), class_of(before, record.facts)) << after.text;
        }
      }
    }
  }
}

std::string narrowed(const std::string& name, const std::string& text, const std::vector<TestRecord>& run) {
  const ScratchFile file(name, text);
  value_of(triage(file.path(), run, kWrite));
  return file.content();
}

TestRecord in_group(const char* group, const char* name, Outcome outcome) { return {{name, group}, outcome}; }

TEST(Rewrite, KeepsWorkingInTheListsOwnRunner) {
  using enum Outcome;
  const std::vector<TestRecord> run = {in_group("node", "test_elu", kError), in_group("node", "test_elu_a", kPass),
                                       in_group("node", "test_elu_b", kError)};
  EXPECT_EQ(narrowed("a.filter", "-*test_elu*", run), "-*test_elu:*test_elu_b*");
  EXPECT_EQ(narrowed("a.filter", "-*.test_elu*:*.test_x_cpu", run), "-*.test_elu_cpu:*.test_elu_b*:*.test_x_cpu");
  EXPECT_EQ(narrowed("a.filter", "-*elu_?_cpu", run), "-*test_elu_b_cpu");
  EXPECT_EQ(narrowed("a.filter", "-OnnxBackendNodeModelTest.test_elu*", run),
            "-OnnxBackendNodeModelTest.test_elu:OnnxBackendNodeModelTest.test_elu_b*");
  EXPECT_EQ(narrowed("a.txt", "*.test_elu_?\n", run), "*.test_elu_b\n");
  EXPECT_EQ(narrowed("a.txt", "t.py::OnnxBackendNodeModelTest::test_e*\n", run),
            "t.py::OnnxBackendNodeModelTest::test_elu_cpu\nt.py::OnnxBackendNodeModelTest::test_elu_b*\n");
  EXPECT_EQ(narrowed("a.yaml", "entries: [{tests: ['*elu*'], status: disabled}]", run),
            "entries: [{tests: [test_elu, test_elu_b], status: disabled}]");
  // Only the suite tells these apart.
  EXPECT_EQ(narrowed("a.filter", "-*.add*", {in_group("Cpu", "add", kPass), in_group("Gpu", "add", kError)}),
            "-Gpu.add");
}

TEST(Rewrite, NarrowsToAShorterGlobWhereNoPassMatchesIt) {
  using enum Outcome;
  std::vector<TestRecord> run = {in_group("node", "test_sub", kPass), in_group("node", "test_sin_a", kPass)};
  for (const char* name :
       {"test_sce_a", "test_sce_b", "test_sce_b_c", "test_sin_b", "test_sin_c", "test_sin_d", "test_sce"})
    run.push_back(in_group("node", name, kError));
  EXPECT_EQ(narrowed("a.txt", "test_s*\n", run), "test_sce*\ntest_sin_b\ntest_sin_c\ntest_sin_d\n");
}

TEST(Rewrite, ANarrowedGlobStillOverridesTheEntriesBeforeIt) {
  using enum Outcome;
  std::vector<TestRecord> run = {in_group("node", "test_add_y", kPass)};
  for (const char* name : {"test_add_x_a", "test_add_x_b", "test_add_x_c"})
    run.push_back(in_group("node", name, kError));
  const std::string between = "- {tests: ['test_add_x*'], status: unsupported}\n";
  for (const char* first : {"test_add_*", "test_add_x_*"}) {
    const std::string list = absl::StrCat("entries:\n- {tests: ['", first, "'], status: disabled}\n", between,
                                          "- {tests: ['*add*'], status: disabled}\n");
    const std::string after = narrowed("a.yaml", list, run);
    EXPECT_NE(after.find("test_add_x_*", after.find(between)), std::string::npos) << after;
  }
}

TEST(Rewrite, ShowsADiffAndLeavesTheFile) {
  const std::string text = "test_abs\n#1\n#2\n#3\n#4\n#5\n#6\n#7\ntest_cast_*";
  const ScratchFile file("list.txt", text);
  const std::string diff = value_of(triage(file.path(), sample_run(), {.blame = false})).diff;
  EXPECT_EQ(diff.substr(diff.find("@@")),
            "@@ -1,4 +1,3 @@\n-test_abs\n #1\n #2\n #3\n@@ -6,4 +5,5 @@\n #5\n #6\n #7\n-test_cast_*\n"
            "\\ No newline at end of file\n+test_cast_b\n+test_cast_c\n\\ No newline at end of file\n");
  EXPECT_EQ(file.content(), text);
}

TEST(Rewrite, RemovesDeadEntriesOnlyWhenAsked) {
  EXPECT_EQ(rewritten("a.txt", "test_gone\ntest_det\n"), "test_gone\ntest_det\n");
  EXPECT_EQ(rewritten("a.txt", "test_gone\ntest_det\n", {.write = true, .remove_dead = true}), "test_det\n");
}

TEST(Rewrite, KeepsTheDuplicateThatWins) {
  EXPECT_EQ(rewritten("a.manifest", "test_det # not supported\ntest_det # wrong\n"), "test_det # wrong\n");
}

TEST(Rewrite, RemovesAHeadingWithTheLastOfItsEntries) {
  const std::string kept = "# wrong\ntest_det\n";
  EXPECT_EQ(rewritten("a.txt", "# two\n# lines\ntest_abs\ntest_neg\n\n" + kept), kept);
  EXPECT_EQ(rewritten("a.txt", kept + "\n# gone\ntest_abs\n"), kept);
  EXPECT_EQ(rewritten("a.txt", "# gone\ntest_abs\n" + kept + "# gone\ntest_neg\n"), kept);
  EXPECT_EQ(rewritten("a.txt", "# wrong\ntest_abs\ntest_det\n"), kept);
  EXPECT_EQ(rewritten("a.txt", "# Copyright 2027\ntest_abs\n\n" + kept), "# Copyright 2027\n\n" + kept);
  EXPECT_EQ(rewritten("a.txt", "# == A ==\n# gone\ntest_abs\n\n" + kept), "# == A ==\n\n" + kept);
  EXPECT_EQ(rewritten("a.txt", "# === A ===\n# gone\ntest_abs\n\n# === B ===\n" + kept), "# === B ===\n" + kept);
  EXPECT_EQ(rewritten("a.py", "def f(t):\n  # gone\n  t.exclude('test_abs')\nmain()\n"), "def f(t):\n  pass\nmain()\n");
  EXPECT_EQ(rewritten("a.jsonc", "{\"current_failing_tests\": [\n\"det\",\n// gone\n\"abs\"\n]}"),
            "{\"current_failing_tests\": [\n\"det\"\n]}");
  EXPECT_EQ(
      rewritten("a.yaml",
                "entries:\n# gone\n- tests: test_abs\n  status: disabled\n- {tests: test_det, status: disabled}\n"),
      "entries:\n- {tests: test_det, status: disabled}\n");
  EXPECT_EQ(rewritten("a.md", "## Wrong\n- test_abs\n\n- test_det\n"), "## Wrong\n\n- test_det\n");
}

TEST(Rewrite, DoesNotGiveAnEntryTheHeadingOfThoseRemoved) {
  const std::string text = rewritten("a.txt", "# not supported\r\ntest_abs\r\n# test_old\r\n# wrong\r\ntest_det\r\n");
  EXPECT_EQ(text, "# not supported\r\n\r\n# test_old\r\n# wrong\r\ntest_det\r\n");
  EXPECT_EQ(class_of(parsed("a.txt", text), {"test_det"}), "disabled");

  // In pasted text, the first heading would become the title of all.
  const ScratchFile file("issue.md", "Unsupported\n- test_abs\nOthers\n- test_det\n");
  EXPECT_THAT(triage(file.path(), sample_run(), kWrite).status().message(),
              testing::HasSubstr("the entry at line 4 would no longer be disabled"));
}

TEST(Rewrite, HandlesYamlInBlockAndFlowStyle) {
  EXPECT_EQ(rewritten("a.yaml", "entries:\n- status: disabled\n  tests:\n  - test_abs\n  - test_cast_* # why\n"),
            "entries:\n- status: disabled\n  tests:\n  - test_cast_b # why\n  - test_cast_c # why\n");
  EXPECT_EQ(
      rewritten("a.yaml",
                "entries: [{tests: [test_abs], status: disabled}, {tests: [test_neg, test_det], status: disabled}]"),
      "entries: [{tests: [test_det], status: disabled}]");
  EXPECT_EQ(rewritten("a.yaml", "entries:\n  - {ops: Abs, status: unsupported}\n"), "entries:\n");
}

TEST(Rewrite, LeavesWhatOtherRunsDependOn) {
  for (const char* text : {"entries:\n- tests: &both [test_abs, test_det]\n  status: disabled\n"
                           "- {tests: *both, status: disabled, when: {os: macos}}\n",
                           "entries:\n- {tests: test_abs, status: disabled, when: {os: [linux, macos]}}\n",
                           "entries:\n- {tests: test_abs, status: disabled, tolerance: {atol: 1}}\n"}) {
    EXPECT_EQ(rewritten("a.yaml", text), text);
  }
}

}  // namespace
}  // namespace assay
