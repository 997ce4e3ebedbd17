#include "conformance/reports/junit.h"

#include <re2/re2.h>

#include <pugixml.hpp>
#include <sstream>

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

class Suite {
 public:
  explicit Suite(pugi::xml_node element) : element_(element) {}

  pugi::xml_node add_case(const std::string& name, const std::string& group, double seconds) {
    ++tests_;
    pugi::xml_node test = element_.append_child("testcase");
    test.append_attribute("name") = xml_text(name);
    test.append_attribute("classname") = xml_text(group);
    test.append_attribute("time").set_value(seconds, 6);
    return test;
  }

  void mark(pugi::xml_node test, bool fails, std::string_view type, const std::string& message) {
    ++(fails ? failures_ : skipped_);
    pugi::xml_node mark = test.append_child(fails ? "failure" : "skipped");
    mark.append_attribute("type") = type;
    mark.append_attribute("message") = xml_text(message);
  }

  bool has_failure() const { return failures_ > 0; }

  void write_counts(pugi::xml_node to) const {
    to.append_attribute("tests") = tests_;
    to.append_attribute("failures") = failures_;
    to.append_attribute("errors") = 0;
    to.append_attribute("skipped") = skipped_;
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
  for (const CaseResult& result : results.cases) {
    const pugi::xml_node test = suite.add_case(result.facts.name, result.facts.group, result.seconds);
    const Verdict& verdict = result.verdict;
    const bool fails = verdict.fails_run(results.strict);
    if (!fails && result.outcome == Outcome::kPass) continue;
    const std::string reason =
        verdict.entry && !verdict.entry->reason.empty() ? text(" (", verdict.entry->reason, ")") : "";
    suite.mark(test, fails, to_string(result.outcome),
               text(to_string(verdict.test_class), reason, result.message.empty() ? "" : ": ", result.message));
    if (!result.log.empty()) pugi::xml_node(test).append_child("system-out").text() = xml_text(result.log);
  }
  for (const std::string& name : results.vanished)
    suite.mark(suite.add_case(name, "", 0), true, "vanished", "it is in the baseline, but not in this run");
  if (!results.is_complete() || (results.judged_nothing() && !results.findings().empty() && !suite.has_failure()))
    suite.mark(suite.add_case(std::string(kUnfinishedTest), "", 0), true, "incomplete", results.headline());
  suite.write_counts(root);
  suite.write_counts(element);
  std::ostringstream out;
  document.save(out, " ");
  return std::move(out).str();
}

}  // namespace assay
