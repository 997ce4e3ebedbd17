#include "conformance/results/import_junit.h"

#include <re2/re2.h>

#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "conformance/results/import.h"
#include "conformance/results/importer.h"

namespace assay {
namespace {

// What a <failure>, <error> or <skipped> element says.
Outcome outcome_of_mark(pugi::xml_node mark, const std::string& message) {
  const std::string_view type = mark.attribute("type").value();
  if (const std::optional<Outcome> ours = parse_outcome(type)) return *ours;
  // Beside an expected failure stands the marker's reason, which says nothing of what happened.
  if (mark.name() != std::string_view("skipped"))
    return message.starts_with("[XPASS") ? Outcome::kError : failure_from_message(message);
  if (type == "pytest.xfail" && !message.starts_with("[NOTRUN]")) return Outcome::kError;
  // CTest fails on these, yet writes them as skipped.
  const bool could_not_start = message == "Unable to find executable" || message == "Required Files Missing" ||
                               message == "Fixture dependency failed" || message == "Failed to start" ||
                               message == "Missing Configuration" || message == "Insufficient resources" ||
                               message.starts_with("Failed to change working directory");
  return could_not_start ? Outcome::kError : outcome_of_googletest_skip(message);
}

// CTest says only "Failed". Any line of the output may be a mere warning, so only the last word counts as a refusal.
void explain_by_log(CaseResult& result) {
  static const LazyRE2 kUncaught = {R"((C\+\+ exception with description.*))"};
  const std::string_view log = absl::StripAsciiWhitespace(result.log);
  if (!RE2::PartialMatch(log, *kUncaught, &result.message)) result.message = log.substr(log.rfind('\n') + 1);
  if (failure_from_message(result.message) == Outcome::kRefused) result.outcome = Outcome::kRefused;
  if (failure_from_message(result.log) == Outcome::kMismatch) {
    result.outcome = Outcome::kMismatch;
    result.message = log;
  }
}

std::string_view property_of(pugi::xml_node element, std::string_view name) {
  std::string_view value;
  for (const pugi::xml_node property : element.child("properties").children()) {
    if (property.attribute("name").value() == name) value = property.attribute("value").value();
  }
  return value;
}

// ONNX's runner turns BackendIsNotSupposedToImplementIt into a pass. Our pytest plugin records what really happened.
void correct_by_plugin(pugi::xml_node test, CaseResult& result) {
  static const LazyRE2 kSwallowed = {"Test \\S+ is effectively skipped: (.*)"};
  const std::optional<Outcome> seen = parse_outcome(property_of(test, "assay_outcome"));
  result.unconfirmed = !seen;
  if (seen && is_failure(*seen)) {
    result.outcome = *seen;
    result.message = property_of(test, "assay_message");
  } else if (result.outcome == Outcome::kPass && RE2::PartialMatch(result.log, *kSwallowed, &result.message)) {
    result.outcome = Outcome::kRefused;
  }
}

// pytest counts each subtest in the header, but lists only those that fail or skip. Our plugin says whether there were
// any. Without it, the file must be pytest's own, hold all the skips that it counts, and have a test that is not from
// ONNX's runner, which has no subtests.
bool may_have_subtests(pugi::xml_node top) {
  if (top.select_node(".//property[@name='assay_subtests']")) return true;
  if (top.select_node(".//property[@name='assay_outcome']")) return false;
  const bool is_pytests = top.attribute("hostname") && top.attribute("timestamp") &&
                          top.select_node("self::*[@name='pytest' or ../@name='pytest tests']");
  return is_pytests && top.attribute("skipped").as_llong(-1) == std::ssize(top.select_nodes(".//skipped")) &&
         top.select_node(".//testcase[not(contains(@classname, 'OnnxBackend'))]");
}

// A tool counts as it runs, so a header that counts more than the file holds shows that tests are lost.
void check_header(pugi::xml_node suite, Importer& importer) {
  const auto count = [&](const char* query) { return std::ssize(suite.select_nodes(query)); };
  const int64_t tests = count(".//testcase");
  const int64_t failures = count(
      ".//*[self::failure or self::error or starts-with(name(), 'flaky') or starts-with(name(), 'rerun') or "
      "starts-with(@status, 'fail') and not(failure)]");
  const double claimed_tests = suite.attribute("tests").as_double();
  const double claimed_failures = suite.attribute("failures").as_double() + suite.attribute("errors").as_double();
  // pytest counts a test again if its teardown fails.
  if (claimed_failures > static_cast<double>(failures) ||
      (claimed_tests > static_cast<double>(tests + failures) && !may_have_subtests(suite))) {
    importer.set_unfinished(text("the file's header counts ", claimed_tests, " tests and ", claimed_failures,
                                 " failures, but it holds ", tests, " and ", failures));
  }
}

CaseResult read_junit_case(pugi::xml_node test) {
  CaseResult result{.outcome = Outcome::kPass, .seconds = test.attribute("time").as_double()};
  for (const pugi::xml_node child : test.children()) {
    const std::string_view tag = child.name();
    const bool flaky = tag == "flakyFailure" || tag == "flakyError";
    if (tag == "system-out" || tag == "system-err") result.log += child.text().get();
    // The first failure stands, also where it follows a skip.
    if ((tag != "failure" && tag != "error" && tag != "skipped" && !flaky) || is_failure(result.outcome)) continue;
    result.message = child.attribute("message").value();
    if (result.message.empty()) result.message = child.text().get();
    result.flaky = flaky;
    result.outcome = outcome_of_mark(child, result.message);
  }
  const std::string_view status = test.attribute("status").value();
  const bool skipped =
      status == "notrun" || status == "disabled" || test.attribute("result").value() == std::string_view("skipped");
  if (skipped && result.outcome == Outcome::kPass) result.outcome = Outcome::kNotRun;
  if (status.starts_with("fail") && !is_failure(result.outcome)) result.outcome = Outcome::kError;
  correct_by_plugin(test, result);
  result.log.erase(0, result.outcome == Outcome::kPass
                          ? std::string::npos
                          : result.log.size() - std::min(result.log.size(), Importer::kLongestText));
  if (status == "fail" && !result.log.empty() && (result.message.empty() || result.message == "Failed"))
    explain_by_log(result);
  return result;
}

}  // namespace

Results import_junit(const std::string& source) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(source.data(), source.size());
  require(parsed, "line ",
          1 + std::count(source.begin(), source.begin() + std::min<size_t>(parsed.offset, source.size()), '\n'), ": ",
          parsed.description());
  Importer importer;
  importer.set_start(document.select_node("//@timestamp").attribute().value());
  for (const pugi::xpath_node& found : document.select_nodes("//testcase")) {
    std::string_view name = found.node().attribute("name").value();
    std::string_view group = found.node().attribute("classname").value();
    if (name.empty()) {
      group = found.node().parent().attribute("name").value();
    } else if (group == name || group.empty()) {
      // CTest gives GoogleTest's whole "Fixture.test" as both.
      const size_t dot = name.find('.');
      group = dot == std::string_view::npos ? "" : name.substr(0, dot);
      name.remove_prefix(dot + 1);
    }
    if (found.node().child("failure").attribute("type").value() == std::string_view("vanished")) {
      importer.add_vanished(found.node().attribute("name").value());
      continue;
    }
    CaseResult result = read_junit_case(found.node());
    if (result.message == "collection failure" || result.message == "internal error")
      importer.set_unfinished(
          text("pytest could not run ", found.node().attribute("name").value(), ": ", result.message));
    importer.notice_fail_fast(result, found.node().attribute("file").value(),
                              found.node().attribute("line").as_llong());
    importer.add(group, name, std::move(result));
  }
  // Not each of a deep nest, which would take a pass over the file for every level.
  for (const pugi::xpath_node& found : document.select_nodes("/* | /*/testsuite")) {
    if (const std::string_view reason = property_of(found.node(), "assay_unfinished"); !reason.empty())
      importer.set_unfinished(std::string(reason));
    if (const std::string_view flags = property_of(found.node(), "assay_selection"); !flags.empty())
      importer.set_selection(flags);
    check_header(found.node(), importer);
  }
  for (const pugi::xpath_node& found : document.select_nodes("//testsuite[failure or error]"))
    importer.add(found.node().attribute("name").value(), kOutsideAnyTest, read_junit_case(found.node()));
  return importer.finish();
}

}  // namespace assay
