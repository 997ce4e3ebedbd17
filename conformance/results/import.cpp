#include "conformance/results/import.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "conformance/backends/refusals.h"
#include "conformance/json.h"
#include "conformance/results/import_junit.h"
#include "conformance/results/importer.h"
#include "conformance/results/results_json.h"
#include "interpreter/common/status.h"
#include "support/files.h"

namespace assay {
namespace {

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
    result.outcome = outcome_of_googletest_skip(result.message);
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
      return import_junit(source);
    const Json json = parse_json(source);
    if (json.contains("testsuites")) return import_googletest(json);
    if (!json.contains("format") && json.contains("passed") && json["passed"].is_array())
      return import_scoreboard(json);
    require(json.contains("format"), "it is not results.json, a GoogleTest report or a scoreboard report");
    return results_from_json(json);
  });
}

}  // namespace assay
