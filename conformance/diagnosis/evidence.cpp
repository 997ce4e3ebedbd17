#include "conformance/diagnosis/evidence.h"

#include <unordered_set>

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/variants.h"
#include "conformance/results/facts.h"
#include "conformance/results/import.h"
#include "conformance/results/stored_runs.h"
#include "conformance/subjects/subject.h"
#include "interpreter/common/status.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

// The suite that stored results were run on, as far as it can still be found.
std::vector<CaseResult> suite_behind(Results& results, std::vector<std::filesystem::path> suites) {
  const auto exists = [](const std::string& folder) { return std::filesystem::is_directory(folder); };
  if (suites.empty() && std::ranges::all_of(results.suite_folders, exists))
    suites.assign(results.suite_folders.begin(), results.suite_folders.end());
  std::vector<CaseResult> listed = list_suite(suites);
  // Results that share no test with the official suite come from a project's own tests.
  if (add_facts(results.cases, listed) == 0 && suites.empty()) listed.clear();
  require(!listed.empty() || (results.shard.count == 1 && results.is_complete()),
          "the results hold only part of a run, so the rest of the tests must be named with --suite");
  return listed;
}

// For the operators that draw only with some attributes or inputs.
bool draws_when_run(const std::filesystem::path& folder, const BackendOptions& options) {
  bool draws = false;
  const auto watch = [&](Node& node, const Kernel& kernel) {
    kernel(node);
    draws |= traits_of(node.spec()).random.holds(node);
  };
  // A case that we cannot run shows nothing.
  guarded([&] {
    const TimeLimit limit = reference_limit(options);
    const Case test = Case::open(case_folder_at(folder));
    const Model model = Subject::open({folder}).load({});
    for (const DataSet& data : test.data_sets) value_or_throw(model.run(test.read_inputs(data), {.intercept = watch}));
  }).IgnoreError();
  return draws;
}

bool has_bounds(const std::string& folder) {
  return !folder.empty() &&
         guarded([&] { return Case::open(case_folder_at(folder)).settings.compare == "bound"; }).value_or(false);
}

std::string fault_of_test(const CaseResult& result, Worker& reference) {
  const auto is_random = [](const std::string& op) { return traits_of(op).random.always(); };
  const auto may_be_random = [](const std::string& op) { return traits_of(op).random.possible(); };
  // Bounds check the range and distribution of random draws, so only a plain comparison can fail by chance.
  const bool may_fail_by_chance = std::ranges::any_of(result.facts.ops, may_be_random) && !has_bounds(result.folder);
  if (may_fail_by_chance && std::ranges::any_of(result.facts.ops, is_random)) return "its outputs are random draws";
  if (result.outcome == Outcome::kInvalid) return "the case is broken: " + result.message;
  // Imported results call a wrong value an error.
  if ((result.outcome != Outcome::kMismatch && result.outcome != Outcome::kError) || result.folder.empty()) return "";
  const CaseResult ours =
      run_case(case_folder_at(result.folder), reference, value_or_throw(Classifier::load({}, {})), {});
  if (ours.outcome == Outcome::kMismatch) return "its stored data disagrees with the reference: " + ours.message;
  const bool draws = may_fail_by_chance && draws_when_run(result.folder, reference.options());
  return draws ? "its outputs are random draws" : "";
}

void stop_if_interrupted(const EvidenceOptions& options) {
  require(!options.suite.backend.is_interrupted(), "the run was interrupted");
}

TestEvidence gather(const EvidenceOptions& options) {
  Results results;
  std::vector<CaseResult> listed;
  if (options.is_live()) {
    results = value_or_throw(run_suite(options.suite));
    require(results.is_complete(), "the run was interrupted");
    if (!options.suite.filters.empty()) listed = list_suite(options.suite.suites);
  } else if (!options.results.empty()) {
    results = read_last_run(options.results, import_results).results;
    // As in `assay classify`: another tool's run says nothing of entries that are for our reference.
    if (results.backend.empty()) results.backend = "imported";
    listed = at_place(options.results.native(), [&] { return suite_behind(results, options.suite.suites); });
  } else {
    listed = list_suite(options.suite.suites.empty() ? std::vector{official_suite()} : options.suite.suites);
  }

  TestEvidence evidence{for_run(results, options.suite.judge.manifest_options), results.records(),
                        results.is_of_hunt()};
  std::unordered_set<std::string> seen;
  for (const CaseResult& result : results.cases) seen.insert(result.facts.name);
  for (CaseResult& test : listed) {
    if (seen.contains(test.facts.name)) continue;
    evidence.records.push_back({test.facts});
    results.cases.push_back(std::move(test));
  }

  Worker reference({.interrupted = options.suite.backend.interrupted});
  std::optional<Worker> backend;
  for (size_t i = 0; i < evidence.records.size(); ++i) {
    const CaseResult& result = results.cases[i];
    TestRecord& record = evidence.records[i];
    stop_if_interrupted(options);
    if (!record.passed()) record.bad_test = fault_of_test(result, reference);
    if (!options.is_live() || !record.failed() || !record.bad_test.empty() || result.outcome == Outcome::kTimeout)
      continue;
    if (!backend) backend.emplace(options.suite.backend);
    record.cause = cause_by_variant(case_folder_at(result.folder), *backend);
  }
  stop_if_interrupted(options);
  return evidence;
}

}  // namespace

absl::StatusOr<TestEvidence> gather_evidence(const EvidenceOptions& options) {
  return guarded([&] { return gather(options); });
}

}  // namespace assay
