#include "manifests/audit/audit.h"

#include "manifests/testing/testing.h"

namespace assay {
namespace {

using enum FindingKind;
using testing::ElementsAre;

Audit audited(const std::string& entries, const std::vector<TestRecord>& run = sample_run()) {
  return value_of(
      audit_manifest(parsed("a.yaml", "entries:\n" + entries), run, {.os = "linux", .today = "2027-01-01"}, false));
}

std::vector<std::string> findings(const Audit& audit) {
  std::vector<std::string> lines;
  for (const EntryAudit& entry : audit.entries) {
    std::string& line = lines.emplace_back();
    for (const Finding& finding : entry.findings)
      line += (line.empty() ? "" : " ") + std::string(to_string(finding.kind));
  }
  return lines;
}

TEST(Audit, JudgesEachNameOnItsOwn) {
  const Audit audit = audited(
      "- {tests: [test_abs, test_cast_*, test_coss, test_cast_b, test_abs], status: disabled, reason: r}\n"
      "- {tests: test_det, status: unsupported, expires: 2026-12-31}\n"
      "- {ops: Dett, status: unsupported, reason: r}\n");
  EXPECT_THAT(findings(audit), ElementsAre("stale", "too_broad", "dead", "shadowed", "stale duplicate",
                                           "mislabelled expired no_reason", "dead"));
  EXPECT_THAT(audit.entries[1].find(kTooBroad)->suggestions, ElementsAre("test_cast_b", "test_cast_c"));
  EXPECT_EQ(audit.entries[2].find(kDead)->suggestions.at(0), "test_cos");
  EXPECT_EQ(audit.entries[6].find(kDead)->suggestions.at(0), "Det");
}

TEST(Audit, AnOverrideIsNotShadowedButWhatNeverWinsIs) {
  EXPECT_THAT(findings(audited("- {tests: [test_cast_b, test_cast_c], status: disabled, reason: r}\n"
                               "- {regex: 'cast_[bc]', status: unsupported, reason: r}\n")),
              ElementsAre("", "", "shadowed"));
}

TEST(Audit, NeverCallsStaleWhatDidNotRunHere) {
  std::vector<TestRecord> run = sample_run();
  run[0].outcome = Outcome::kNotRun;
  run[1].outcome.reset();
  EXPECT_THAT(findings(audited("- {tests: [test_abs, test_neg], status: disabled, reason: r}\n"
                               "- {tests: test_cos, status: disabled, reason: r, when: {os: macos}}\n"
                               "- {tests: test_cast_a, status: disabled, reason: r, when: {backend: tvm}}\n"
                               "- {regex: test_cos_cuda, status: disabled, reason: r}\n",
                               run)),
              testing::Each(""));
}

TEST(Audit, ReportsRoundingAndBadTests) {
  std::vector<TestRecord> run = sample_run();
  run[4].bad_test = "its outputs are random";
  run[6].needed_rtol = 0.00121;
  const Audit audit = audited("- {tests: [test_det, test_cast_b], status: disabled, reason: r}\n", run);
  EXPECT_THAT(findings(audit), ElementsAre("tolerance", "bad_test"));
  EXPECT_THAT(audit.entries[0].findings[0].detail, testing::EndsWith("rtol 0.0013"));
  EXPECT_THAT(audit.unlisted_failing, ElementsAre("test_cast_c"));
}

TEST(Audit, NamesThePassesThatAnAllowListLeavesOut) {
  const Audit audit = audited("- {tests: [test_c*, test_abs], status: allowed}\n");
  EXPECT_THAT(audit.unlisted_passing, ElementsAre("test_neg"));
  EXPECT_THAT(audit.unlisted_failing, ElementsAre("test_cast_b", "test_cast_c"));
  EXPECT_THAT(findings(audit), ElementsAre("failing", ""));
  EXPECT_EQ(audit.entries[0].findings[0].detail, "2 of its 4 tests fail; test_cast_b fails (refused)");
}

}  // namespace
}  // namespace assay
