#include "conformance/results/results.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "reference_ops/base/error.h"
#include "support/wording.h"

namespace assay {

namespace {

// The backend ran, but nothing could be demanded of it. That is no pass, and a failure only under --strict.
bool is_all_unjudged(const Results& run) {
  return run.count(Outcome::kUnjudged) > 0 && std::ranges::none_of(run.cases, is_judged, &CaseResult::outcome);
}

int64_t passing_graphs(const Results& run) {
  int64_t graphs = 0;
  for (const CaseResult& result : run.cases) {
    if (result.facts.name != kPassingGraphs || result.notes.empty()) continue;
    const std::string& note = result.notes.front();
    if (int64_t count = 0; absl::SimpleAtoi(note.substr(0, note.find(' ')), &count)) graphs += count;
  }
  return graphs;
}

}  // namespace

void Shard::check() const { require(exists(), "shard ", index, "/", count, " does not exist: shards count from 1"); }

std::string_view to_string(Change change) {
  constexpr std::array<std::string_view, 5> kNames = {"", "broke", "fixed", "fails_differently", "new"};
  return kNames[static_cast<size_t>(change)];
}

int64_t Results::count(TestClass test_class) const {
  return std::ranges::count(cases, test_class, [](const CaseResult& result) { return result.verdict.test_class; });
}

int64_t Results::count(Outcome outcome) const { return std::ranges::count(cases, outcome, &CaseResult::outcome); }

bool Results::judged_nothing() const {
  return !cases.empty() && std::ranges::none_of(cases, [](const CaseResult& result) {
    return shows_something(result.outcome, result.verdict);
  });
}

std::vector<std::string> Results::findings() const {
  std::vector<std::string> found;
  const auto add = [&](int64_t count, std::string_view one, std::string_view many) {
    if (count > 0) found.push_back(text(count, " ", count == 1 ? one : many));
  };
  add(planned - std::ssize(cases), "case did not finish", "cases did not finish");
  if (!missing_shards.empty() && !found.empty()) found = {missing_shards, "about " + found.front()};
  if (!unfinished.empty()) found.insert(found.begin(), unfinished);
  add(count(TestClass::kRegression), "regression", "regressions");
  add(std::ssize(vanished), "test vanished", "tests vanished");
  if (strict) {
    add(count(TestClass::kFixed), "listed test passes", "listed tests pass");
    add(count(TestClass::kUnjudged), "case is unjudged", "cases are unjudged");
    add(std::ranges::count_if(cases, [](const CaseResult& result) { return result.verdict.expired; }),
        "test has an expired entry", "tests have expired entries");
  }
  if (is_complete() && judged_nothing() && !is_all_unjudged(*this)) found.emplace_back("no case was judged");
  if (planned == 0 && shard.count == 1 && unfinished.empty()) found.emplace_back("no case was found");
  return found;
}

std::string Results::tally() const {
  std::vector<std::string> parts;
  for (const TestClass test_class : kTestClasses) {
    const int64_t n = count(test_class);
    if (n == 0 || test_class == TestClass::kRegression) continue;
    const int64_t graphs = test_class == TestClass::kPassing ? passing_graphs(*this) : 0;
    parts.push_back(text(graphs > 0 ? count_of(graphs, "graph") : text(n), " ", to_string(test_class)));
  }
  return parts.empty() ? "0 passing" : absl::StrJoin(parts, ", ");
}

std::string Results::headline() const {
  const std::vector<std::string> found = findings();
  if (!found.empty()) return text("FAIL: ", absl::StrJoin(found, ", "), " (", tally(), ")");
  return judged_nothing() ? text("UNJUDGED: no case was judged (", tally(), ")") : text("PASS: ", tally());
}

std::string options_note(const std::map<std::string, std::string>& backend_options) {
  return backend_options.empty() ? "" : text(" (", absl::StrJoin(backend_options, ", ", absl::PairFormatter("=")), ")");
}

std::string Results::title() const {
  return text(backend, backend_version.empty() ? "" : " ", backend_version, options_note(backend_options), " on ",
              suite, suite_version.empty() ? "" : " ", suite_version, filters.empty() ? "" : ", only ",
              absl::StrJoin(filters, " "));
}

std::optional<absl::Time> Results::start_time() const {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, started, &time, nullptr) ? std::optional(time) : std::nullopt;
}

std::vector<TestRecord> Results::records() const {
  std::vector<TestRecord> records;
  records.reserve(cases.size());
  for (const CaseResult& result : cases) {
    records.push_back({result.facts, result.outcome, result.message, result.needed_rtol, result.needed_atol});
    records.back().may_be_refusal = result.unconfirmed;
  }
  return records;
}

void Results::sort_cases() {
  std::ranges::stable_sort(cases, {},
                           [](const CaseResult& result) { return std::tie(result.facts.name, result.facts.group); });
}

std::string utc_now() { return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()); }

std::string date_of(const std::string& label) { return label.substr(0, 10); }

void check_night(const std::string& label) {
  const std::string date = date_of(label);
  absl::CivilDay day;
  require(absl::ParseCivilTime(date, &day) && absl::FormatCivilTime(day) == date && date.size() == 10,
          "it must begin with a date written as YYYY-MM-DD");
}

}  // namespace assay
