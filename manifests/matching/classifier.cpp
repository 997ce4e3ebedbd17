#include "manifests/matching/classifier.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "manifests/entries/manifest.h"
#include "manifests/entries/patterns.h"
#include "manifests/matching/matcher.h"
#include "manifests/readers/read_manifest.h"

namespace assay {
namespace {

Citation cite(const Manifest& manifest, const Entry& entry) {
  return {manifest.file, entry.line, entry.text, entry.reason, entry.issue};
}

}  // namespace

struct Classifier::State {
  std::vector<Manifest> manifests;
  std::string today;
  std::vector<const Manifest*> owners;  // by entry id
  std::optional<Matcher> matcher;
  absl::flat_hash_map<std::string, std::unique_ptr<Regex>> messages;

  // Stands for the tests that the allow lists leave out.
  const Manifest* allow_list = nullptr;
  Entry left_out = {.text = "(not listed)", .status = EntryStatus::kUnsupported, .reason = "not in the allow list"};

  struct Winner {
    const Manifest* manifest = nullptr;
    const Entry* entry = nullptr;
  };

  [[noreturn]] static void rethrow_at(const Manifest& manifest, const Entry& entry, const MatchLimitError& error) {
    throw MatchLimitError(absl::StrCat(manifest.file, ":", entry.line, ": ", error.what()));
  }

  std::vector<int> applying(const TestFacts& test) const {
    try {
      return matcher->applying(test);
    } catch (const MatchLimitError& error) {
      rethrow_at(*owners[error.entry], matcher->entry(error.entry), error);
    }
  }

  Winner winner(const std::vector<int>& applying) const {
    bool allowed = allow_list == nullptr;
    for (const int id : applying) {
      const Entry& entry = matcher->entry(id);
      if (entry.excuses_failure()) return {owners[id], &entry};
      allowed |= entry.status == EntryStatus::kAllowed;
    }
    return allowed ? Winner{} : Winner{allow_list, &left_out};
  }

  // Why the entry does not excuse this failure; empty where it does.
  std::string objection(const Manifest& manifest, const Entry& entry, Outcome outcome, std::string_view message) const {
    if (!entry.expect.empty() && std::ranges::count(entry.expect, outcome) == 0) {
      const auto append = [](std::string* out, Outcome expected) { out->append(to_string(expected)); };
      return absl::StrCat("the entry expects ", absl::StrJoin(entry.expect, " or ", append));
    }
    try {
      if (entry.message.empty() || messages.at(entry.message)->is_found_in(message)) return {};
    } catch (const MatchLimitError& error) {
      rethrow_at(manifest, entry, error);
    }
    return absl::StrCat("the entry expects a message that matches '", entry.message, "'");
  }
};

absl::StatusOr<Classifier> Classifier::load(const std::vector<std::filesystem::path>& files,
                                            const ManifestOptions& options) {
  std::vector<Manifest> manifests;
  for (const std::filesystem::path& file : files) {
    absl::StatusOr<Manifest> manifest = read_manifest(file, options.dialect);
    if (!manifest.ok()) return manifest.status();
    manifests.push_back(*std::move(manifest));
  }
  return of(std::move(manifests), options);
}

absl::StatusOr<Classifier> Classifier::of(std::vector<Manifest> manifests, const ManifestOptions& options) {
  const absl::StatusOr<ManifestOptions> completed = complete(options);
  if (!completed.ok()) return completed.status();
  auto state = std::make_shared<State>();
  state->manifests = std::move(manifests);
  state->today = completed->today;
  std::vector<const Entry*> entries;
  for (const Manifest& manifest : state->manifests) {
    if (manifest.is_allow_list) state->allow_list = &manifest;
    for (const Entry& entry : manifest.entries) {
      entries.push_back(&entry);
      state->owners.push_back(&manifest);
      if (!state->messages.contains(entry.message)) {
        state->messages[entry.message] = std::make_unique<Regex>(from_python_regex(entry.message));
      }
    }
  }
  state->matcher.emplace(std::move(entries), *completed);
  Classifier classifier;
  classifier.state_ = std::move(state);
  return classifier;
}

TestPlan Classifier::plan(const TestFacts& test) const {
  if (!state_) return {};
  const std::vector<int> applying = state_->applying(test);
  const Entry* winner = state_->winner(applying).entry;
  TestPlan plan{.run = winner == nullptr || winner->run};
  const auto offer = [&](std::optional<double> rtol, std::optional<double> atol) {
    if (!plan.rtol) plan.rtol = rtol;
    if (!plan.atol) plan.atol = atol;
  };
  for (const int id : applying) offer(state_->matcher->entry(id).rtol, state_->matcher->entry(id).atol);
  for (auto manifest = state_->manifests.rbegin(); manifest != state_->manifests.rend(); ++manifest) {
    offer(manifest->default_rtol, manifest->default_atol);
  }
  return plan;
}

Verdict Classifier::classify(const TestFacts& test, Outcome outcome, std::string_view message,
                             bool passed_in_baseline) const {
  const auto [manifest, entry] = state_ ? state_->winner(state_->applying(test)) : State::Winner{};
  Verdict verdict;
  if (outcome == Outcome::kPass && (entry == nullptr || entry->is_rule())) return verdict;
  // It is no failure, so only an entry that expects it by name speaks of it.
  if (outcome == Outcome::kUnjudged && (entry == nullptr || std::ranges::count(entry->expect, outcome) == 0))
    return {TestClass::kUnjudged};

  if (entry != nullptr) {
    verdict.entry.emplace(cite(*manifest, *entry));
    verdict.test_class = entry->status == EntryStatus::kDisabled ? TestClass::kDisabled : TestClass::kUnsupported;
  }
  if (outcome == Outcome::kPass) {
    verdict.test_class = TestClass::kFixed;
  } else if (outcome == Outcome::kNotRun) {
    if (entry == nullptr) verdict.test_class = TestClass::kSkipped;
    if (passed_in_baseline && (entry == nullptr || entry->run))
      verdict.remark = "passed in the baseline, and no longer runs";
  } else if (entry == nullptr) {
    verdict.test_class = TestClass::kRegression;
  } else if (passed_in_baseline && is_failure(outcome) && !is_exact_name(entry->pattern, test)) {
    verdict.remark = "passed in the baseline, and no entry has its exact name";
  } else {
    verdict.remark = state_->objection(*manifest, *entry, outcome, message);
    verdict.expired = entry->status == EntryStatus::kDisabled && entry->has_expired(state_->today);
  }
  if (!verdict.remark.empty()) verdict.test_class = TestClass::kRegression;
  return verdict;
}

std::vector<EntryMatch> Classifier::matches(const TestFacts& test) const {
  std::vector<EntryMatch> matches;
  if (!state_) return matches;
  const std::vector<int> applying = state_->applying(test);
  const State::Winner winner = state_->winner(applying);
  if (winner.entry != nullptr)
    matches.push_back({cite(*winner.manifest, *winner.entry), winner.entry->status, true, true});
  for (const int id : state_->matcher->naming(test)) {
    const Entry& entry = state_->matcher->entry(id);
    if (&entry != winner.entry)
      matches.push_back({cite(*state_->owners[id], entry), entry.status, std::ranges::count(applying, id) > 0});
  }
  return matches;
}

std::vector<std::string> Classifier::warnings() const {
  std::vector<std::string> warnings;
  if (!state_) return warnings;
  for (const Manifest& manifest : state_->manifests) {
    std::ranges::move(describe_problems(manifest), std::back_inserter(warnings));
  }
  return warnings;
}

}  // namespace assay
