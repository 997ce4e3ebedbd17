#include "conformance/results/judge.h"

#include "conformance/results/baseline.h"
#include "interpreter/common/status.h"
#include "manifests/audit/causes.h"
#include "manifests/entries/vocabulary.h"
#include "manifests/readers/read_manifest.h"

namespace assay {

namespace {

Classifier load_for(const Results& run, const JudgeOptions& options) {
  ManifestOptions reading = for_run(run, options.manifest_options);
  // An earlier night does not bring an expired entry back to life.
  if (reading.today.empty()) reading.today = std::max(current_date(), canonical_date(date_of(run.night)).value_or(""));
  if (!options.manifests.empty()) return value_or_throw(Classifier::load(options.manifests, reading));
  std::vector<Manifest> defaults;
  defaults.reserve(options.default_manifests.size());
  for (const auto& [name, text] : options.default_manifests)
    defaults.push_back(value_or_throw(parse_manifest(name, text, "assay")));
  return value_or_throw(Classifier::of(std::move(defaults), reading));
}

}  // namespace

ManifestOptions for_run(const Results& run, ManifestOptions options) {
  if (!run.backend.empty()) options.backend = run.backend;
  if (const auto provider = run.backend_options.find("provider"); provider != run.backend_options.end())
    options.providers.push_back(provider->second);
  return options;
}

Judge::Judge(const JudgeOptions& options, const Results& run, const std::filesystem::path& out)
    : options_(options), classifier_(load_for(run, options)), warnings_(classifier_.warnings()) {
  if (options.baseline.empty()) return;
  Baseline baseline = read_baseline(options.baseline, run, out);
  has_baseline_ = baseline.exists;
  if (!baseline.warning.empty()) warnings_.push_back(baseline.warning);
  for (CaseResult& result : baseline.cases) {
    std::string name = result.facts.name;
    baseline_.emplace(std::move(name), std::move(result));
  }
}

const CaseResult* Judge::before(const TestFacts& facts) const {
  const auto [first, last] = baseline_.equal_range(facts.name);
  for (auto found = first; found != last; ++found) {
    // A suite may have moved to a folder of another name.
    if (found->second.facts.group == facts.group || std::next(first) == last) return &found->second;
  }
  return nullptr;
}

bool Judge::failed_before(const CaseResult& result) const {
  const CaseResult* old = before(result.facts);
  return old != nullptr && old->outcome == result.outcome && !old->flaky &&
         message_shape(old->message) == message_shape(result.message);
}

void Judge::judge(CaseResult& result) const {
  const CaseResult* old = before(result.facts);
  const bool passed_before = old != nullptr && old->outcome == Outcome::kPass;
  result.verdict = classifier_.classify(result.facts, result.outcome, result.message, passed_before);
  // It may have kept any number of tests from running.
  if (result.facts.name == kOutsideAnyTest && result.verdict.entry && result.verdict.entry->text != kOutsideAnyTest)
    result.verdict = {TestClass::kRegression};
  result.change = Change::kNone;
  if (old == nullptr) {
    if (has_baseline_) result.change = Change::kNew;
  } else if (passed_before != (result.outcome == Outcome::kPass)) {
    result.change = passed_before ? Change::kBroke : Change::kFixed;
  } else if (is_failure(result.outcome) && !old->flaky && !failed_before(result)) {
    result.change = Change::kFailsDifferently;
  }
}

void Judge::annotate(Results& results, FunctionRef<bool(const std::string&)> is_gone) const {
  results.manifests.assign(options_.manifests.begin(), options_.manifests.end());
  for (const ManifestText& manifest : options_.default_manifests) {
    if (options_.manifests.empty()) results.manifests.push_back(manifest.name);
  }
  results.strict = options_.strict;
  results.has_baseline = has_baseline_;
  // With no new baseline, those that an earlier one showed are still gone.
  if (results.has_baseline) results.vanished.clear();
  for (auto old = baseline_.begin(); old != baseline_.end(); old = baseline_.upper_bound(old->first)) {
    if (is_gone(old->first)) results.vanished.push_back(old->first);
  }
}

}  // namespace assay
