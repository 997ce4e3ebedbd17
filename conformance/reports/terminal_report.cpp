#include "conformance/reports/terminal_report.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "conformance/reports/failure_groups.h"
#include "reference_ops/base/error.h"
#include "support/wording.h"

namespace assay {
namespace {

// Up to so many regressions, or cases of any other class, get a line each.
constexpr size_t kMostCaseLines = 10;
constexpr size_t kLongestCaseMessage = 300;
constexpr size_t kLongestTitle = 40;
constexpr size_t kLongestGist = 60;
constexpr size_t kLineOfTitles = 90;

using Lines = std::vector<std::string>;

std::string case_line(const CaseResult& result) {
  const Verdict& verdict = result.verdict;
  std::string line = text(verdict.expired ? "expired" : to_string(verdict.test_class), " ", result.facts.name);
  if (verdict.test_class != TestClass::kUnjudged) line += text(": ", to_string(result.outcome));
  if (!result.message.empty()) line += text(": ", shortened(result.message, kLongestCaseMessage));
  if (result.is_rounding_sized)
    line += text(" [rounding-sized", result.passes_with.empty() ? "" : "; it passes with ", result.passes_with, "]");
  if (verdict.entry)
    line += text(" [", verdict.entry->file, ":", verdict.entry->line, verdict.remark.empty() ? "" : ": ",
                 verdict.remark, "]");
  return line;
}

// The groups that get a row with their smallest case. Those that broke do so in any section.
size_t rows_for(const FailureSection& section) {
  constexpr std::array<size_t, 6> kRows = {6, 3, 3, 0, 0, 2};  // in the order of FailureKind
  const size_t broke = std::ranges::count_if(section.groups, [](const FailureGroup& group) { return group.broke > 0; });
  return std::clamp<size_t>(std::max(kRows[static_cast<size_t>(section.kind)], std::min(broke, kMostCaseLines)), 0,
                            section.groups.size());
}

std::string titles_from(const std::vector<FailureGroup>& groups, size_t first) {
  std::string line;
  size_t i = first;
  for (; i < groups.size() && line.size() < kLineOfTitles; ++i) {
    const std::string& name = groups[i].title.empty() ? groups[i].gist : groups[i].title;
    line += text(i > first ? "; " : "", shortened(name, kLongestTitle), " (", groups[i].cases.size(), ")");
  }
  return text(first > 0 ? "then " : "", line, i < groups.size() ? text("; and ", groups.size() - i, " more") : "");
}

void add_groups(const Results& results, const std::vector<FailureSection>& sections, Lines& lines) {
  size_t title_width = 0;
  size_t gist_width = 0;
  for (const FailureSection& section : sections) {
    for (size_t i = 0; i < rows_for(section); ++i) {
      title_width = std::max(title_width, shortened(section.groups[i].title, kLongestTitle).size());
      gist_width = std::max(gist_width, shortened(section.groups[i].gist, kLongestGist).size());
    }
  }
  for (const FailureSection& section : sections) {
    lines.push_back(text(section.heading, ": ", section.tally));
    const size_t rows = rows_for(section);
    for (size_t i = 0; i < rows; ++i) {
      const FailureGroup& group = section.groups[i];
      lines.push_back(
          absl::StrFormat("%6d  %-*s  %-*s  %s%s", group.cases.size(), title_width,
                          shortened(group.title, kLongestTitle), gist_width, shortened(group.gist, kLongestGist),
                          results.cases[group.cases.front()].facts.name, group.broke > 0 ? " (broke)" : ""));
    }
    if (rows < section.groups.size()) lines.push_back(text("        ", titles_from(section.groups, rows)));
  }
}

void add_regressions(const Results& results, const std::filesystem::path& out, Lines& lines) {
  const std::vector<FailureSection> sections = rank_failures(results).regressions;
  if (std::cmp_greater(results.count(TestClass::kRegression), kMostCaseLines)) {
    add_groups(results, sections, lines);
    if (results.manifests.empty())
      lines.push_back(text("To list these as known failures: assay manifest init ", out.native(), " --out known.yaml"));
    return;
  }
  for (const FailureSection& section : sections) {
    for (const FailureGroup& group : section.groups) {
      for (const size_t i : group.cases) lines.push_back(case_line(results.cases[i]));
    }
  }
}

}  // namespace

std::vector<std::string> terminal_report(const Results& results, const std::filesystem::path& out) {
  Lines lines;
  if (results.count(TestClass::kRegression) > 0) add_regressions(results, out, lines);

  std::map<std::string, Lines> others;
  for (const CaseResult& result : results.cases) {
    const Verdict& verdict = result.verdict;
    if (result.flaky) others["flaky"].push_back(text("flaky ", result.facts.name, ": it passed on the rerun"));
    if (verdict.fails_run(true) && verdict.test_class != TestClass::kRegression)
      others[std::string(verdict.expired ? "expired" : to_string(verdict.test_class))].push_back(case_line(result));
  }
  for (const std::string& name : results.vanished) others["vanished"].push_back(text("vanished ", name));
  // They must not push the groups off the screen.
  const size_t most = lines.size() > kMostCaseLines ? 1 : kMostCaseLines;
  for (auto& [word, alike] : others) {
    if (alike.size() > most) {
      alike[most - 1] += text(" (and ", alike.size() - most, " more ", word, ")");
      alike.resize(most);
    }
    lines.insert(lines.end(), alike.begin(), alike.end());
  }
  return lines;
}

}  // namespace assay
