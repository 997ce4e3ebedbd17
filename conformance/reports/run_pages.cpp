#include "conformance/reports/run_pages.h"

#include "conformance/json.h"
#include "conformance/reports/markdown_table.h"

namespace assay {
namespace {

// Enough to start on, and few enough that the next section is in sight.
constexpr int kGroupsInSummary = 10;

std::string sections_markdown(const Results& results, const std::vector<FailureSection>& sections,
                              std::string_view prefix) {
  std::string markdown;
  for (const FailureSection& section : sections) {
    MarkdownTable table("", {"Cases", "Group", "Smallest case", "Its failure"}, kGroupsInSummary);
    for (const FailureGroup& group : section.groups) {
      table.add({text(group.cases.size(), group.broke > 0 ? text(" (", group.broke, " broke)") : ""), group.title,
                 results.cases[group.cases.front()].facts.name,
                 text(group.gist, group.passes_with.empty() ? "" : "; it passes with ", group.passes_with)});
    }
    markdown +=
        text("\n", prefix, " ", section.heading, "\n\n", markdown_text(section.tally, 1000), ".\n\n", table.body());
  }
  return markdown;
}

Json sections_json(const std::vector<FailureSection>& sections) {
  Json shown = Json::array();
  for (const FailureSection& section : sections) {
    Json groups = Json::array();
    for (const FailureGroup& group : section.groups) {
      groups.push_back({{"title", group.title},
                        {"gist", group.gist},
                        {"passes_with", group.passes_with},
                        {"cases", group.cases},
                        {"broke", group.broke}});
    }
    shown.push_back({{"heading", section.heading},
                     {"tally", section.tally},
                     {"cases", section.cases},
                     {"is_bug", section.kind <= FailureKind::kError},
                     {"groups", std::move(groups)}});
  }
  return shown;
}

Json matrix_json(const SupportMatrix& matrix) {
  Json rows = Json::array();
  for (const SupportMatrix::Row& row : matrix.rows) {
    Json cells = Json::object();
    for (const auto& [type, cell] : row.cells) cells[type] = {cell.passed, cell.total, cell.has_bug};
    rows.push_back({{"op", row.op}, {"opsets", row.opsets}, {"cells", std::move(cells)}});
  }
  return {{"types", matrix.types}, {"rows", std::move(rows)}};
}

}  // namespace

std::string run_summary(const Results& results, const RankedFailures& failures) {
  MarkdownTable fixed("Fixed", {"Test", "Entry to remove"});
  MarkdownTable unjudged("Unjudged", {"Test", "Message"});
  MarkdownTable changed("Other changes", {"Test", "Change", "Message"});
  for (const std::string& name : results.vanished) changed.add({name, "vanished", ""});
  for (const CaseResult& result : results.cases) {
    const Verdict& verdict = result.verdict;
    if (result.flaky) changed.add({result.facts.name, "flaky", result.message});
    if (verdict.test_class == TestClass::kRegression) continue;
    if (verdict.test_class == TestClass::kFixed || result.change == Change::kFixed) {
      fixed.add({result.facts.name, verdict.entry ? text(verdict.entry->file, ":", verdict.entry->line) : ""});
    } else if (verdict.test_class == TestClass::kUnjudged) {
      unjudged.add({result.facts.name, result.message});
    } else if (result.change != Change::kNone || verdict.expired) {
      changed.add({result.facts.name, verdict.expired ? "its entry has expired" : text(to_string(result.change)),
                   result.message});
    }
  }
  return text(
      "# ", markdown_text(results.headline(), 1000), "\n\n", markdown_text(results.title()), ", ",
      markdown_text(results.started), "\n", sections_markdown(results, failures.regressions, "##"), fixed.render(),
      unjudged.render(), changed.render(),
      failures.listed.empty() ? "" : "\n## Known failures\n\nA manifest lists these, so they do not fail the run.\n",
      sections_markdown(results, failures.listed, "###"));
}

std::string run_page(const Results& results, const RankedFailures& failures, const SupportMatrix& matrix,
                     std::string_view serialized) {
  const Json views = {{"regressions", sections_json(failures.regressions)},
                      {"listed", sections_json(failures.listed)},
                      {"support", matrix_json(matrix)}};
  return render_page(PageKind::kRun, results.title(), results.headline(), results.findings().empty(),
                     text("{\"views\": ", to_line(views), ",", serialized.substr(1)));
}

}  // namespace assay
