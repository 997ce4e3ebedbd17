#include "manifests/audit/audit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/audit/edits.h"
#include "manifests/audit/nearest_names.h"
#include "manifests/matching/coverage.h"
#include "manifests/readers/dialect.h"
#include "re2/re2.h"

namespace assay {
namespace {

using enum FindingKind;

// To two digits, and upwards, so that the figure shown is one that passes.
double rounded_up(double value) {
  if (!(value > 0) || std::isinf(value)) return value;
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::ceil(value / unit - 1e-9) * unit;
}

class Auditor {
 public:
  Auditor(const Manifest& manifest, const std::vector<TestRecord>& records, const ManifestOptions& options)
      : manifest_(manifest), records_(records), options_(options), coverage_(manifest, records, options) {}

  Audit run(bool remove_dead) {
    for (int id = 0; id < manifest_.entries.size(); ++id) audit_.entries.push_back(examine(id));
    find_dead();
    for (EntryAudit& entry : audit_.entries) std::ranges::stable_sort(entry.findings, {}, &Finding::kind);
    choose_edits(manifest_, records_, coverage_, remove_dead, audit_.entries);
    for (int test = 0; test < records_.size(); ++test) {
      if (coverage_.winner(test) >= 0) continue;
      const bool is_left_out = manifest_.is_allow_list && !coverage_.is_allowed(test);
      if (is_left_out && records_[test].passed()) audit_.unlisted_passing.push_back(records_[test].facts.name);
      if (!is_left_out && records_[test].failed()) audit_.unlisted_failing.push_back(records_[test].facts.name);
    }
    return std::move(audit_);
  }

 private:
  EntryAudit examine(int id) const {
    const Entry& entry = manifest_.entries[id];
    EntryAudit result{.entry = entry};
    std::vector<int> held;
    for (const int test : coverage_.tests_of(id)) {
      const TestRecord& record = records_[test];
      result.matches.push_back(record.facts.name);
      if (!coverage_.matcher().holds(id, record.facts)) continue;
      held.push_back(test);
      result.passed += record.passed();
      result.failed += record.failed();
    }
    result.holds = result.matches.empty() ? coverage_.matcher().holds(id) : !held.empty();
    check_passes(held, result);
    check_allowed(held, result);
    check_failures(held, result);
    check_overlap(id, result);
    check_wording(result);
    return result;
  }

  template <class Predicate>
  std::vector<std::string> names_where(const std::vector<int>& tests, Predicate predicate) const {
    std::vector<std::string> names;
    for (const int test : tests) {
      if (predicate(records_[test])) names.push_back(records_[test].facts.name);
    }
    return names;
  }

  void check_passes(const std::vector<int>& held, EntryAudit& result) const {
    const Entry& entry = result.entry;
    if (!entry.excuses_failure() || result.passed == 0) return;
    if (!entry.when.unevaluated.empty() || entry.rtol || entry.atol) {
      const std::string why = entry.when.unevaluated.empty() ? "it loosens their tolerance" : entry.when.unevaluated;
      result.notes.push_back(absl::StrCat("tests that it matches pass, but ", why));
      return;
    }
    Finding finding{.kind = kStale, .tests = names_where(held, std::mem_fn(&TestRecord::passed))};
    finding.detail = held.size() == 1 ? "its test passes" : absl::StrCat("all ", held.size(), " of its tests pass");
    if (result.passed < held.size()) {
      finding.kind = kTooBroad;
      finding.detail =
          absl::StrCat(result.passed, " of its ", held.size(), " tests ", result.passed == 1 ? "passes" : "pass");
      finding.suggestions = names_where(held, std::not_fn(&TestRecord::passed));
    }
    result.findings.push_back(std::move(finding));
  }

  // An allowed test is expected to pass, unless another entry excuses it.
  void check_allowed(const std::vector<int>& held, EntryAudit& result) const {
    if (result.entry.status != EntryStatus::kAllowed) return;
    Finding finding{kFailing};
    for (const int test : held) {
      const TestRecord& record = records_[test];
      if (!record.failed() || coverage_.winner(test) >= 0) continue;
      if (finding.tests.empty())
        finding.detail = absl::StrCat(record.facts.name, " fails (", to_string(*record.outcome), ")");
      finding.tests.push_back(record.facts.name);
    }
    if (finding.tests.size() > 1)
      finding.detail.insert(0, absl::StrCat(finding.tests.size(), " of its ", held.size(), " tests fail; "));
    if (!finding.tests.empty()) result.findings.push_back(std::move(finding));
  }

  void check_failures(const std::vector<int>& held, EntryAudit& result) const {
    Finding mislabelled{kMislabelled};
    Finding tolerance{kTolerance};
    Finding bad_test{kBadTest};
    for (const int test : held) {
      const TestRecord& record = records_[test];
      if (record.passed()) continue;
      const bool is_fault = record.outcome == Outcome::kMismatch || record.outcome == Outcome::kCrash;
      const int winner = coverage_.winner(test);
      if (is_fault && result.entry.status == EntryStatus::kUnsupported &&
          manifest_.entries[winner].status == EntryStatus::kUnsupported) {
        mislabelled.tests.push_back(record.facts.name);
        mislabelled.detail = absl::StrCat("listed as unsupported, but ", record.facts.name,
                                          record.outcome == Outcome::kCrash ? " crashes" : " returns wrong values");
      }
      if (record.failed() && (record.needed_rtol || record.needed_atol)) {
        tolerance.tests.push_back(record.facts.name);
        tolerance.rtol = std::max(tolerance.rtol, record.needed_rtol);
        tolerance.atol = std::max(tolerance.atol, record.needed_atol);
      }
      if (!record.bad_test.empty()) {
        bad_test.tests.push_back(record.facts.name);
        bad_test.detail = absl::StrCat(record.facts.name, ": ", record.bad_test);
      }
    }
    if (!tolerance.tests.empty()) {
      tolerance.detail = "the difference is the size of a rounding error, and would pass with";
      if (tolerance.rtol) absl::StrAppend(&tolerance.detail, " rtol ", rounded_up(*tolerance.rtol));
      if (tolerance.atol) absl::StrAppend(&tolerance.detail, " atol ", rounded_up(*tolerance.atol));
    }
    for (Finding* finding : {&mislabelled, &tolerance, &bad_test}) {
      if (!finding->tests.empty()) result.findings.push_back(std::move(*finding));
    }
  }

  void check_overlap(int id, EntryAudit& result) const {
    const int original = coverage_.original_of(id);
    const int other = original >= 0 ? original : coverage_.shadower_of(id);
    if (other < 0) return;
    const Entry& entry = manifest_.entries[other];
    result.findings.push_back(
        {.kind = original >= 0 ? kDuplicate : kShadowed,
         .detail = original >= 0 ? absl::StrCat("repeats line ", entry.line)
                                 : absl::StrCat("has no effect, because of ", entry.text, " at line ", entry.line),
         .other_line = entry.line});
  }

  void check_wording(EntryAudit& result) const {
    static const LazyRE2 kStarAfterLetter = {R"((?:^|[^\\])(\w)\*)"};
    const Entry& entry = result.entry;
    if (entry.has_expired(options_.today))
      result.findings.push_back({kExpired, absl::StrCat("expired on ", entry.expires)});
    if (entry.status != EntryStatus::kAllowed && manifest_.dialect->has_reasons && entry.reason.empty() &&
        entry.issue.empty()) {
      result.findings.push_back({kNoReason, "gives no reason"});
    }
    const bool is_regex = entry.pattern.syntax == Syntax::kRegexSearch || entry.pattern.syntax == Syntax::kRegexWhole;
    if (std::string letter; is_regex && RE2::PartialMatch(entry.pattern.text, *kStarAfterLetter, &letter)) {
      result.notes.push_back(absl::StrCat("in a regex, ", letter, "* means any number of '", letter,
                                          "', or none; it is not a wildcard as in a glob"));
    }
  }

  // ONNX's runner makes a _cuda twin of every case, so an entry for one is alive though nothing here runs it.
  void match_cuda_twins(const std::vector<int>& unmatched) {
    std::vector<const Entry*> entries;
    std::vector<int> ids;
    for (const int id : unmatched) {
      if (!absl::StrContains(manifest_.entries[id].pattern.text, "cuda")) continue;
      entries.push_back(&manifest_.entries[id]);
      ids.push_back(id);
    }
    if (entries.empty()) return;
    const Matcher matcher(entries, options_);
    for (const TestRecord& record : records_) {
      const TestFacts twin = {record.facts.name + "_cuda", record.facts.group};
      for (const int index : matcher.naming(twin)) {
        audit_.entries[ids[index]].matches.push_back(twin.name);
        audit_.entries[ids[index]].holds = false;
      }
    }
  }

  void find_dead() {
    // Imported results have names alone, and say nothing of a rule.
    const bool has_facts =
        std::ranges::any_of(records_, [](const TestRecord& record) { return !record.facts.ops.empty(); });
    std::vector<int> dead;
    for (int id = 0; id < manifest_.entries.size() && !records_.empty(); ++id) {
      if (!coverage_.names_a_test(id) && (has_facts || !manifest_.entries[id].is_rule())) dead.push_back(id);
    }
    match_cuda_twins(dead);
    std::erase_if(dead, [&](int id) { return !audit_.entries[id].matches.empty(); });
    if (dead.empty()) return;

    absl::flat_hash_set<std::string_view> names;
    absl::flat_hash_set<std::string_view> ops;
    for (const TestRecord& record : records_) {
      names.insert(record.facts.name);
      ops.insert(record.facts.ops.begin(), record.facts.ops.end());
    }
    const NearestNames nearest_names({names.begin(), names.end()}, dead.size());
    const NearestNames nearest_ops({ops.begin(), ops.end()}, dead.size());
    for (const int id : dead) {
      const Entry& entry = manifest_.entries[id];
      Finding finding{kDead, "matches no test"};
      if (!entry.is_rule()) finding.suggestions = nearest_names.find(pattern_stem(entry.pattern));
      for (const std::string& op : entry.rule.ops) {
        if (entry.is_rule() && !ops.contains(op)) finding.suggestions = nearest_ops.find(op);
      }
      if (!finding.suggestions.empty())
        absl::StrAppend(&finding.detail, "; nearest: ", absl::StrJoin(finding.suggestions, ", "));
      audit_.entries[id].findings.push_back(std::move(finding));
    }
  }

  const Manifest& manifest_;
  const std::vector<TestRecord>& records_;
  const ManifestOptions& options_;
  Coverage coverage_;
  Audit audit_;
};

}  // namespace

std::string_view to_string(FindingKind kind) {
  constexpr std::array<std::string_view, 11> kNames = {"stale",    "too_broad", "dead",        "duplicate",
                                                       "shadowed", "failing",   "mislabelled", "tolerance",
                                                       "bad_test", "expired",   "no_reason"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view to_string(Edit edit) {
  constexpr std::array<std::string_view, 4> kNames = {"keep", "remove", "narrow", "promote"};
  return kNames[static_cast<size_t>(edit)];
}

const Finding* EntryAudit::find(FindingKind kind) const {
  const auto found = std::ranges::find(findings, kind, &Finding::kind);
  return found == findings.end() ? nullptr : &*found;
}

absl::StatusOr<Audit> audit_manifest(const Manifest& manifest, const std::vector<TestRecord>& records,
                                     const ManifestOptions& options, bool remove_dead) {
  const absl::StatusOr<ManifestOptions> completed = complete(options);
  if (!completed.ok()) return completed.status();
  try {
    return Auditor(manifest, records, *completed).run(remove_dead);
  } catch (const MatchLimitError& error) {
    const std::string line = error.entry < 0 ? "" : absl::StrCat(":", manifest.entries[error.entry].line);
    return absl::InvalidArgumentError(absl::StrCat(manifest.file, line, ": ", error.what()));
  }
}

}  // namespace assay
