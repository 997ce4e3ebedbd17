#include "conformance/results/import.h"

#include <re2/re2.h>

#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "conformance/backends/refusals.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/results/results_json.h"
#include "interpreter/common/status.h"
#include "support/files.h"

namespace assay {
namespace {

constexpr size_t kLongestText = 4000;

class Importer {
 public:
  void add(std::string_view group, std::string_view name, CaseResult result) {
    if (name == kUnfinishedTest) return set_unfinished("the run did not finish");
    // GoogleTest gives no name to a failure in a suite's or the program's set-up.
    if (name.empty() && is_failure(result.outcome)) name = kOutsideAnyTest;
    require(!name.empty(), "a test has no name, as when a run is interrupted");
    result.facts = facts_from_name(group, name);
    result.message = std::string(absl::StripAsciiWhitespace(result.message).substr(0, kLongestText));

    result.unconfirmed &= result.outcome == Outcome::kPass && result.facts.group.starts_with("OnnxBackend");
    results_.last_reported = result.facts.name;

    // A test may be reported again: rerun, or failing in its teardown. One failure makes it a failure.
    const auto [known, is_new] =
        positions_.emplace(std::pair(result.facts.name, result.facts.group), results_.cases.size());
    if (is_new) return results_.cases.push_back(std::move(result));
    CaseResult& earlier = results_.cases[known->second];
    const bool flaky = std::min(earlier.outcome, result.outcome) == Outcome::kPass &&
                       is_failure(std::max(earlier.outcome, result.outcome));
    if (!is_failure(earlier.outcome) && result.outcome != Outcome::kNotRun) earlier = std::move(result);
    earlier.flaky |= flaky;
  }

  void add_vanished(std::string_view name) { results_.vanished.emplace_back(name); }

  // Of another tool's own way to choose tests. No glob says which those are, so any test may still be missed.
  void set_selection(std::string_view flags) { results_.filters = {"*", std::string(flags)}; }

  void set_unfinished(std::string reason) {
    if (results_.unfinished.empty()) results_.unfinished = std::move(reason);
  }

  // --gtest_fail_fast skips each remaining test with no message but the test's own place.
  void notice_fail_fast(const CaseResult& result, std::string_view file, int64_t line) {
    if (has_failure_ && result.outcome == Outcome::kNotRun &&
        absl::StripAsciiWhitespace(result.message) == text(file, ":", line))
      set_unfinished("GoogleTest stopped at a failure, and skipped the rest");
    if (result.outcome != Outcome::kNotRun) has_failure_ = is_failure(result.outcome);
  }

  void set_start(const std::string& stamp) {
    for (const char* format : {absl::RFC3339_full, "%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S",
                               "%Y-%m-%d %H:%M:%E*S", "%m/%d/%Y %H:%M:%S"}) {
      absl::Time time;
      if (absl::ParseTime(format, stamp, &time, nullptr))
        results_.started = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
    }
  }

  Results finish() {
    require(!results_.cases.empty() || !results_.unfinished.empty(), "it holds no test");
    results_.planned = std::ssize(results_.cases);
    results_.sort_cases();
    return std::move(results_);
  }

 private:
  Results results_{.assay_version = assay_version(), .suite = "imported tests", .started = utc_now()};
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  bool has_failure_ = false;  // in the last test that ran
};

// GoogleTest puts "file.cpp:12" on a line before a message.
std::string_view without_source_line(std::string_view message) {
  static const LazyRE2 kSourceLine = {R"([^\n]*:\d+\n)"};
  RE2::Consume(&message, *kSourceLine);
  return message;
}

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
  return could_not_start ? Outcome::kError : outcome_of_skip(without_source_line(message));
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
  result.log.erase(0, result.outcome == Outcome::kPass ? std::string::npos
                                                       : result.log.size() - std::min(result.log.size(), kLongestText));
  if (status == "fail" && !result.log.empty() && (result.message.empty() || result.message == "Failed"))
    explain_by_log(result);
  return result;
}

Results import_xml(const std::string& source) {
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

std::string text_at(const Json& object, const std::string& key, const std::string& fallback = "") {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return fallback;
  require(found->is_string(), "'", key, "' must be text");
  return *found;
}

std::string word_at(const Json& object, const std::string& key, const std::vector<std::string>& words,
                    const std::string& fallback = "") {
  std::string word = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(text_at(object, key, fallback)));
  require(std::ranges::count(words, word) > 0, "'", key, "' is '", word, "', not one of ", absl::StrJoin(words, ", "));
  return word;
}

CaseResult read_googletest_case(const Json& test) {
  const bool started = word_at(test, "status", {"RUN", "NOTRUN", "SKIPPED"}) == "RUN";
  const bool completed = word_at(test, "result", {"COMPLETED", "SKIPPED", "SUPPRESSED"}, "COMPLETED") == "COMPLETED";
  CaseResult result{.outcome = started && completed ? Outcome::kPass : Outcome::kNotRun,
                    .seconds = std::strtod(text_at(test, "time").c_str(), nullptr)};
  if (!test.value("skipped", Json::array()).empty()) {
    result.message = text_at(test["skipped"].at(0), "message");
    result.outcome = outcome_of_skip(without_source_line(result.message));
  }
  if (!test.value("failures", Json::array()).empty()) {
    result.message = text_at(test["failures"].at(0), "failure");
    result.outcome = failure_from_message(result.message);
  }
  return result;
}

Results import_googletest(const Json& json) {
  Importer importer;
  importer.set_start(text_at(json, "timestamp"));
  int64_t tests = 0;
  for (const Json& suite : json["testsuites"]) {
    const std::string group = text_at(suite, "name");
    require(suite.contains("testsuite"), "suite '", group, "' has no list 'testsuite'");
    for (const Json& test : suite["testsuite"]) {
      const std::string name = text_at(test, "name");
      at_place(text("test '", group, ".", name, "'"), [&] {
        CaseResult result = read_googletest_case(test);
        importer.notice_fail_fast(result, text_at(test, "file"), test.value("line", 0));
        importer.add(group, name, std::move(result));
      });
      ++tests;
    }
  }
  if (const Json claimed = json.value("tests", Json()); claimed.is_number() && claimed > tests)
    importer.set_unfinished(text("the file's header counts ", to_line(claimed), " tests, but it holds ", tests));
  return importer.finish();
}

Results import_scoreboard(const Json& json) {
  Importer importer;
  importer.set_start(text_at(json, "date"));
  for (const auto& [list, outcome] :
       {std::pair("passed", Outcome::kPass), {"failed", Outcome::kError}, {"skipped", Outcome::kNotRun}}) {
    for (const std::string& full : json.value(list, std::vector<std::string>())) {
      const size_t split = full.rfind("::");
      const std::string group = split == std::string::npos ? "" : full.substr(0, split);
      importer.add(group.substr(group.rfind(':') + 1), full.substr(split == std::string::npos ? 0 : split + 2),
                   {.outcome = outcome,
                    .message = is_failure(outcome) ? "failed; the report gives no reason" : "",
                    .unconfirmed = true});
    }
  }
  Results results = importer.finish();
  results.last_reported.clear();  // its lists are not in the order of the run
  return results;
}

}  // namespace

Outcome failure_from_message(const std::string& message) {
  static const LazyRE2 kTimeout = {R"((?i)\btime ?out\b|timed out)"};
  static const LazyRE2 kCrash = {R"(\bSIG(SEGV|ABRT|BUS|FPE|ILL|KILL|TERM|TRAP|SYS)\b|^(NUMERICAL|ILLEGAL|Bus error)$|)"
                                 R"((?i:segfault|segmentation fault|crashed|subprocess (aborted|killed|terminated)))"};
  static const LazyRE2 kMismatch = {
      R"((?i)not equal|mismatch|not close|all_?close|expected equality|incorrect shape|difference between|)"
      R"((?m:^Value of: |^Expected: \())"};
  if (RE2::PartialMatch(message, *kCrash)) return Outcome::kCrash;
  if (RE2::PartialMatch(message, *kTimeout)) return Outcome::kTimeout;
  if (std::string_view words; kMismatch->Match(message, 0, message.size(), RE2::UNANCHORED, &words, 1)) {
    // A refusal may go on to explain itself: "NOT_IMPLEMENTED: ... Version mismatch".
    const std::string_view opening(message.data(), std::min<size_t>(words.data() - message.data(), message.find('\n')));
    return sounds_like_refusal(opening) ? Outcome::kRefused : Outcome::kMismatch;
  }
  return sounds_like_refusal(message) ? Outcome::kRefused : Outcome::kError;
}

TestFacts facts_from_name(std::string_view group, std::string_view name) {
  absl::ConsumePrefix(&name, "DISABLED_");
  absl::ConsumePrefix(&group, "DISABLED_");
  // The classes of ONNX's runner are the same whichever module runs them.
  if (const size_t runner = group.rfind(".OnnxBackend"); runner != std::string_view::npos)
    group.remove_prefix(runner + 1);
  if (name.starts_with("test_")) absl::ConsumeSuffix(&name, "_cpu");
  return {std::string(name), std::string(group)};
}

Results import_results(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) return read_results(path);
  const std::string source = value_or_throw(read_text_file(path));
  return at_place(path.native(), [&] {
    const std::string_view start = absl::StripLeadingAsciiWhitespace(source);
    require(!start.empty(), "it is empty");
    // XML may be in UTF-16, with a byte order mark.
    if (start.starts_with('<') || start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
      return import_xml(source);
    const Json json = parse_json(source);
    if (json.contains("testsuites")) return import_googletest(json);
    if (!json.contains("format") && json.contains("passed") && json["passed"].is_array())
      return import_scoreboard(json);
    require(json.contains("format"), "it is not results.json, a GoogleTest report or a scoreboard report");
    return results_from_json(json);
  });
}

}  // namespace assay
