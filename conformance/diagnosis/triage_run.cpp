#include "conformance/diagnosis/triage_run.h"

#include "absl/strings/str_join.h"
#include "conformance/reports/earlier_verdict.h"
#include "conformance/reports/markdown_table.h"
#include "interpreter/common/status.h"
#include "support/folder_lock.h"
#include "support/own_files.h"
#include "support/wording.h"

namespace assay {
namespace {

std::string summary_markdown(const Triage& triage) {
  MarkdownTable findings("Findings", {"Line", "Entry", "Finding", "Detail"});
  MarkdownTable problems("Lines that could not be read", {"Line", "Text", "Cause"});
  MarkdownTable missing("Passing tests that the allow list lacks", {"Test"});
  MarkdownTable causes("Failures by cause", {"Cause", "Tests", "Would unlock"});
  for (int kind = 0; kind <= static_cast<int>(FindingKind::kNoReason); ++kind) {
    for (const EntryAudit& audit : triage.entries) {
      const Finding* finding = audit.find(static_cast<FindingKind>(kind));
      if (finding != nullptr)
        findings.add({text(audit.entry.line), audit.entry.text, text(to_string(finding->kind)), finding->detail});
    }
  }
  for (const Problem& problem : triage.problems) problems.add({text(problem.line), problem.text, problem.cause});
  for (const std::string& test : triage.unlisted_passing) missing.add({test});
  for (const Cause& cause : triage.causes) causes.add({cause.title, text(cause.tests.size()), text(cause.unlocks)});
  return text("# ", triage_headline(triage), "\n\n", markdown_text(triage.file), "\n", problems.render(),
              findings.render(), missing.render(), causes.render());
}

}  // namespace

std::string triage_headline(const Triage& triage) {
  std::vector<std::string> parts;
  for (int number = 0; number <= static_cast<int>(FindingKind::kNoReason); ++number) {
    const auto kind = static_cast<FindingKind>(number);
    if (triage.count(kind) > 0) parts.push_back(text(triage.count(kind), " ", to_string(kind)));
  }
  const size_t missing = triage.unlisted_passing.size();
  const size_t unlisted = triage.unlisted_failing.size();
  return text(parts.empty() ? "No finding" : absl::StrJoin(parts, ", "), " among ", triage.entries.size(), " entries",
              missing == 0 ? "" : text("; the allow list lacks ", count_of(missing, "passing test")),
              unlisted == 0 ? "" : text("; no entry covers ", count_of(unlisted, "failing test")));
}

absl::StatusOr<Triage> run_triage(const TriageRunOptions& options) {
  return guarded([&] {
    const FolderLock lock(options.out);
    remove_earlier_verdict(options.out, "triage.json");
    throw_if_error(check_may_replace(options.out, {"triage.json", "summary.md", "index.html"}));
    // The run obeys the list's tolerances, and leaves out what it says would hang.
    EvidenceOptions source = options.evidence;
    source.suite.judge = {{options.manifest}, options.triage.manifest};
    const TestEvidence evidence = value_or_throw(gather_evidence(source));

    TriageOptions settings = options.triage;
    settings.manifest = evidence.reading;
    Triage result = value_or_throw(triage(options.manifest, evidence.records, settings));
    const std::string json = triage_json(result, evidence.records);
    const std::string page = render_page(PageKind::kTriage, text(result.file, " (", result.dialect, ")"),
                                         triage_headline(result), !result.has_findings(), json);
    const absl::Status written = write_own_files({{options.out / "triage.json", json},
                                                  {options.out / "summary.md", summary_markdown(result)},
                                                  {options.out / "index.html", page}});
    require(written.ok(), written.message(), result.written ? text("; ", result.file, " has been rewritten") : "");
    return result;
  });
}

}  // namespace assay
