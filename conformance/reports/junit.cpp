#include "conformance/reports/junit.h"

#include <re2/re2.h>

#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/str_format.h"
#include "conformance/json.h"

namespace assay {
namespace {

// XML 1.0 has no way to write most control characters, or bytes that are not UTF-8.
std::string xml_text(const std::string& raw) {
  if (std::ranges::all_of(raw, [](char c) { return c >= ' ' && c <= '~'; })) return raw;
  static const LazyRE2 kForbidden = {R"([\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}])"};
  std::string valid = parse_json(to_line(raw));
  RE2::GlobalReplace(&valid, *kForbidden, "\uFFFD");
  return valid;
}

// Jenkins' schema has no sign and no exponent in a time.
std::string xml_time(double seconds) {
  return absl::StrFormat("%.3f", std::isfinite(seconds) && seconds > 0 ? seconds : 0);
}

// GitLab shows the text of a failure, and not its message.
std::string failure_text(const CaseResult& result, const std::string& message) {
  std::string details = message;
  if (const std::optional<Citation>& entry = result.verdict.entry) {
    details += text("\nManifest entry: ", entry->file, ":", entry->line, result.verdict.remark.empty() ? "" : ": ",
                    result.verdict.remark);
  }
  if (result.change == Change::kBroke) details += "\nIt passed in the baseline.";
  if (result.flaky) details += "\nIt passed on the rerun.";
  if (!result.passes_with.empty()) details += text("\nIt passes with ", result.passes_with, ".");
  if (!result.folder.empty()) details += text("\nCase: ", result.folder);
  return details;
}

class Suite {
 public:
  explicit Suite(pugi::xml_node element) : element_(element) {}

  pugi::xml_node add_case(const std::string& name, const std::string& group, double seconds) {
    ++tests_;
    pugi::xml_node test = element_.append_child("testcase");
    test.append_attribute("name") = xml_text(name);
    test.append_attribute("classname") = xml_text(group);
    test.append_attribute("time") = xml_time(seconds);
    return test;
  }

  void mark(pugi::xml_node test, bool fails, std::string_view type, const std::string& message,
            const std::string& details = "") {
    ++(fails ? failures_ : skipped_);
    pugi::xml_node mark = test.append_child(fails ? "failure" : "skipped");
    mark.append_attribute("type") = type;
    mark.append_attribute("message") = xml_text(message);
    if (fails) mark.text() = xml_text(details.empty() ? message : details);
  }

  bool has_failure() const { return failures_ > 0; }

  void write_totals(pugi::xml_node to, double seconds) const {
    to.append_attribute("tests") = tests_;
    to.append_attribute("failures") = failures_;
    to.append_attribute("errors") = 0;
    // The schema does not allow it on the root.
    if (to == element_) to.append_attribute("skipped") = skipped_;
    to.append_attribute("time") = xml_time(seconds);
  }

 private:
  pugi::xml_node element_;
  int tests_ = 0;
  int failures_ = 0;
  int skipped_ = 0;
};

}  // namespace

std::string junit_xml(const Results& results) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  pugi::xml_node element = root.append_child("testsuite");
  element.append_attribute("name") = xml_text(results.backend);
  element.append_attribute("timestamp") = results.started;
  Suite suite(element);
  double seconds_in_cases = 0;
  for (const CaseResult& result : results.cases) {
    seconds_in_cases += result.seconds;
    const pugi::xml_node test = suite.add_case(result.facts.name, result.facts.group, result.seconds);
    const Verdict& verdict = result.verdict;
    const bool fails = verdict.fails_run(results.strict);
    if (!fails && result.outcome == Outcome::kPass) continue;
    const std::string reason =
        verdict.entry && !verdict.entry->reason.empty() ? text(" (", verdict.entry->reason, ")") : "";
    const std::string message =
        text(to_string(verdict.test_class), reason, result.message.empty() ? "" : ": ", result.message);
    suite.mark(test, fails, to_string(result.outcome), message, failure_text(result, message));
    if (!result.log.empty()) pugi::xml_node(test).append_child("system-out").text() = xml_text(result.log);
  }
  for (const std::string& name : results.vanished)
    suite.mark(suite.add_case(name, "", 0), true, "vanished", "it is in the baseline, but not in this run");
  if (!results.is_complete() || (results.judged_nothing() && !results.findings().empty() && !suite.has_failure()))
    suite.mark(suite.add_case(std::string(kUnfinishedTest), "", 0), true, "incomplete", results.headline());
  // Another tool's results have only the times of their tests.
  const double seconds = results.seconds > 0 ? results.seconds : seconds_in_cases;
  suite.write_totals(root, seconds);
  suite.write_totals(element, seconds);
  std::ostringstream out;
  document.save(out, " ");
  return std::move(out).str();
}

}  // namespace assay
