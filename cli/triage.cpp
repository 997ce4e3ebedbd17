#include "cli/evidence_flags.h"
#include "cli/terminal.h"
#include "cli/verdict_folder.h"
#include "conformance/diagnosis/triage_run.h"
#include "interpreter/common/status.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

constexpr size_t kCausesShown = 10;
constexpr size_t kMissingShown = 50;

void print_triage(const Triage& triage) {
  for (const Problem& problem : triage.problems)
    print_warning(text(triage.file, ":", problem.line, ": ", problem.cause));
  for (const EntryAudit& audit : triage.entries) {
    for (const Finding& finding : audit.findings) {
      // Some dialects have no place for a reason, so that these would drown the rest.
      if (finding.kind != FindingKind::kNoReason)
        print_line(text(triage.file, ":", audit.entry.line, ": ", to_string(finding.kind), ": ", audit.entry.text, ": ",
                        finding.detail));
    }
  }
  const std::vector<std::string>& missing = triage.unlisted_passing;
  for (size_t i = 0; i < std::min(kMissingShown, missing.size()); ++i)
    print_line(text(triage.file, ": missing: ", missing[i], ": it passes, but the allow list does not name it"));
  if (missing.size() > kMissingShown)
    print_line(text(triage.file, ": missing: ", missing.size() - kMissingShown, " more, which triage.json lists"));
  for (size_t i = 0; i < std::min(kCausesShown, triage.causes.size()); ++i) {
    const Cause& cause = triage.causes[i];
    print_line(text("cause: ", cause.title, ": ", count_of(cause.unlocks, "test"),
                    cause.unlocks == cause.tests.size()
                        ? ""
                        : text(", and ", cause.tests.size() - cause.unlocks, " more with a second cause")));
  }
  print_text(triage.diff);
  if (!triage.diff.empty())
    print_line(triage.written ? text("Wrote ", triage.file) : "Add --write to make these changes.");
  print_line(triage_headline(triage));
}

Command::Action define_triage(Flags& flags) {
  static TriageRunOptions options;
  flags.option("manifest", options.manifest, "MANIFEST", "A skip list in any supported format.").required();
  add_evidence_flags(flags, options.evidence);
  add_manifest_flags(flags, options.triage.manifest);
  flags.flag("--write", options.triage.write,
             "Edit the list: remove duplicates and entries whose tests pass, and narrow patterns that also match "
             "passing tests.");
  flags.flag("--remove-dead", options.triage.remove_dead, "Also remove the entries that match no test.");
  const auto clear_verdict = add_verdict_folder_flag(flags, options.out, "triage.json");

  return [clear_verdict] {
    clear_verdict();
    settle_evidence_flags(options.evidence);
    const Triage triage = value_or_throw(run_triage(options));
    print_triage(triage);
    print_line(text("Results are in ", options.out.native(), " (triage.json, summary.md, index.html)"));
    return triage.has_findings() ? kFinding : kAllWell;
  };
}

const Command kTriage("triage", "Check whether each entry of a skip list is still needed and correct.",
                      "assay triage skips.jsonc --backend onnxruntime --write", define_triage);

}  // namespace
}  // namespace assay::cli
