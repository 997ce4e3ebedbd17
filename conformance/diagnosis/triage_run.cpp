#include "conformance/diagnosis/triage_run.h"

#include <unordered_set>

#include "absl/strings/str_join.h"
#include "conformance/diagnosis/variants.h"
#include "conformance/reports/markdown_table.h"
#include "conformance/results/import.h"
#include "conformance/results/journal.h"
#include "conformance/suites/facts.h"
#include "interpreter/status.h"
#include "support/files.h"

namespace assay {
namespace {

// The suite that stored results were run on, as far as it can still be found.
std::vector<CaseResult> suite_behind(Results& results, std::vector<std::filesystem::path> suites) {
  const auto exists = [](const std::string& folder) { return std::filesystem::is_directory(folder); };
  if (suites.empty() && std::ranges::all_of(results.suite_folders, exists))
    suites.assign(results.suite_folders.begin(), results.suite_folders.end());
  std::vector<CaseResult> listed = list_suite(suites);
  // Results that share no test with the official suite come from a project's own tests.
  if (add_facts(results.cases, listed) == 0 && suites.empty()) listed.clear();
  require(!listed.empty() || (results.shard.count == 1 && results.is_complete()),
          "the results hold only part of a run, so the rest of the tests must be named with --suite");
  return listed;
}

std::string fault_of_test(const CaseResult& result, Worker& reference) {
  const bool is_random = std::ranges::any_of(result.facts.ops, [](const std::string& op) {
    return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial";
  });
  if (is_random) return "its outputs are random draws";
  if (result.outcome == Outcome::kInvalid) return "the case is broken: " + result.message;
  // Imported results call a wrong value an error.
  if ((result.outcome != Outcome::kMismatch && result.outcome != Outcome::kError) || result.folder.empty()) return "";
  const CaseResult ours =
      run_case(case_folder_at(result.folder), reference, value_or_throw(Classifier::load({}, {})), {});
  if (ours.outcome == Outcome::kMismatch) return "its stored data disagrees with the reference: " + ours.message;
  const bool draws = std::ranges::any_of(ours.notes, [](const std::string& note) {
    return note.starts_with("unspecified") && note.find("(Dropout-") != std::string::npos;
  });
  return draws ? "its outputs are random draws" : "";
}

void stop_if_interrupted(const EvidenceOptions& options) {
  require(!options.suite.backend.interrupted || !options.suite.backend.interrupted(), "the run was interrupted");
}

TestEvidence gather(const EvidenceOptions& options, bool explain) {
  Results results;
  std::vector<CaseResult> listed;
  if (options.live) {
    results = value_or_throw(run_suite(options.suite));
    require(results.is_complete(), "the run was interrupted");
    if (!options.suite.filters.empty()) listed = list_suite(options.suite.suites);
  } else if (!options.results.empty()) {
    results = import_results(options.results);
    // As in `assay classify`: another tool's run says nothing of entries that are for our reference.
    if (results.backend.empty()) results.backend = "imported";
    listed = at_place(options.results.native(), [&] { return suite_behind(results, options.suite.suites); });
  } else {
    listed = list_suite(options.suite.suites.empty() ? std::vector{official_suite()} : options.suite.suites);
  }

  TestEvidence evidence{results.backend, results.records()};
  std::unordered_set<std::string> seen;
  for (const CaseResult& result : results.cases) seen.insert(result.facts.name);
  for (CaseResult& test : listed) {
    if (seen.contains(test.facts.name)) continue;
    evidence.records.push_back({test.facts});
    results.cases.push_back(std::move(test));
  }
  if (!explain) return evidence;

  Worker reference({.interrupted = options.suite.backend.interrupted});
  std::optional<Worker> backend;
  for (size_t i = 0; i < evidence.records.size(); ++i) {
    const CaseResult& result = results.cases[i];
    TestRecord& record = evidence.records[i];
    stop_if_interrupted(options);
    if (!record.passed()) record.bad_test = fault_of_test(result, reference);
    if (!options.live || !record.failed() || !record.bad_test.empty() || result.outcome == Outcome::kTimeout) continue;
    if (!backend) backend.emplace(options.suite.backend);
    record.cause = cause_by_variant(case_folder_at(result.folder), *backend);
  }
  stop_if_interrupted(options);
  return evidence;
}

std::string summary_markdown(const Triage& triage) {
  MarkdownTable findings("Findings", {"Line", "Entry", "Finding", "Detail"});
  MarkdownTable problems("Lines that could not be read", {"Line", "Text", "Cause"});
  MarkdownTable causes("Failures by cause", {"Cause", "Tests", "Would unlock"});
  for (int kind = 0; kind <= static_cast<int>(FindingKind::kNoReason); ++kind) {
    for (const EntryAudit& audit : triage.entries) {
      const Finding* finding = audit.find(static_cast<FindingKind>(kind));
      if (finding != nullptr)
        findings.add({text(audit.entry.line), audit.entry.text, text(to_string(finding->kind)), finding->detail});
    }
  }
  for (const Problem& problem : triage.problems) problems.add({text(problem.line), problem.text, problem.cause});
  for (const Cause& cause : triage.causes) causes.add({cause.title, text(cause.tests.size()), text(cause.unlocks)});
  return text("# ", triage_headline(triage), "\n\n", markdown_text(triage.file), "\n", problems.render(),
              findings.render(), causes.render());
}

}  // namespace

absl::StatusOr<TestEvidence> gather_evidence(const EvidenceOptions& options, bool explain) {
  return guarded([&] { return gather(options, explain); });
}

std::string triage_headline(const Triage& triage) {
  std::vector<std::string> parts;
  for (int number = 0; number <= static_cast<int>(FindingKind::kNoReason); ++number) {
    const auto kind = static_cast<FindingKind>(number);
    if (triage.count(kind) > 0) parts.push_back(text(triage.count(kind), " ", to_string(kind)));
  }
  return text(parts.empty() ? "No finding" : absl::StrJoin(parts, ", "), " among ", triage.entries.size(), " entries");
}

absl::StatusOr<Triage> run_triage(const TriageRunOptions& options) {
  return guarded([&] {
    std::optional<FolderLock> lock;
    if (!options.out.empty()) lock.emplace(options.out);
    // The run obeys the list's tolerances, and leaves out what it says would hang.
    EvidenceOptions source = options.evidence;
    source.suite.judge = {{options.manifest}, options.triage.manifest};
    const TestEvidence evidence = gather(source, true);

    TriageOptions settings = options.triage;
    if (!evidence.backend.empty()) settings.manifest.backend = evidence.backend;
    Triage result = value_or_throw(triage(options.manifest, evidence.records, settings));
    if (!lock) return result;
    const std::string json = triage_json(result, evidence.records);
    throw_if_error(write_file(options.out / "triage.json", json));
    throw_if_error(write_file(options.out / "summary.md", summary_markdown(result)));
    throw_if_error(write_file(options.out / "index.html",
                              render_page(PageKind::kTriage, text(result.file, " (", result.dialect, ")"),
                                          triage_headline(result), !result.has_findings(), json)));
    return result;
  });
}

}  // namespace assay
