#include "conformance/runs/suite_run.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/backends/launch.h"
#include "conformance/installation.h"
#include "conformance/reports/run_reports.h"
#include "conformance/results/journal.h"
#include "conformance/runs/changes.h"
#include "conformance/runs/official_lists.h"
#include "interpreter/common/status.h"
#include "manifests/entries/patterns.h"
#include "reference_ops/primitives/parallel.h"
#include "support/digest.h"

namespace assay {
namespace {

// A case's result holds only under the tolerance that it was compared with.
std::string describe_tolerance(const TestPlan& plan) {
  return text(plan.rtol ? text("rtol ", *plan.rtol) : "", plan.rtol && plan.atol ? ", " : "",
              plan.atol ? text("atol ", *plan.atol) : "");
}

class SuiteRun {
 public:
  explicit SuiteRun(SuiteOptions options) : options_(std::move(options)), is_selected_(name_filter(options_.filters)) {}

  Results run() {
    const auto started = std::chrono::steady_clock::now();
    results_ = {.assay_version = assay_version(),
                .backend = options_.backend.backend,  // until it gives its name
                .backend_options = options_.backend.settings,
                .started = utc_now(),
                .night = options_.night,
                .repeat_flags = repeat_flags(options_),
                .has_baseline = !options_.judge.baseline.empty(),
                .shard = options_.shard.exists() ? options_.shard : Shard(),
                .filters = options_.filters};
    for (const std::filesystem::path& suite : options_.suites)
      results_.suite += text(results_.suite.empty() ? "" : ", ", case_folder_at(suite).name);
    if (options_.suites.empty()) results_.suite = "official";
    if (!options_.out.empty()) take_folder();
    check_backend(options_.backend);
    results_.backend_digest = digest_of_backend(options_.backend);
    select_cases();
    // A kill may come while the backend starts.
    if (lock_ && !std::filesystem::exists(options_.out / kJournalFile)) journal_.emplace(*lock_, "", results_);

    const int jobs =
        std::clamp<int>(options_.jobs > 0 ? options_.jobs : thread_count(), 1, std::max<int>(cases_.size(), 1));
    std::vector<std::jthread> threads;
    for (int job = 1; job < jobs; ++job) threads.emplace_back([this] { work(); });
    work();
    threads.clear();
    // After a mistake in the arguments there is nothing to resume.
    if (is_refused_ && journal_) journal_->discard();

    for (std::optional<CaseResult>& result : finished_) {
      if (result) results_.cases.push_back(std::move(*result));
    }
    results_.sort_cases();
    results_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    // Only a missing case makes the reports say that the run was stopped.
    if (results_.is_complete()) {
      throw_if_error(failure_);
      require(judge_.has_value(), "the run was interrupted");
    }
    if (lock_) failure_.Update(guarded([&] { write_run_reports(results_, options_.out); }));
    throw_if_error(failure_);
    if (journal_ && results_.is_complete()) journal_->discard();
    return std::move(results_);
  }

 private:
  // Before anything that can fail or take long, so that an earlier run's reports never pass for this one's.
  void take_folder() {
    lock_.emplace(options_.out);
    if (is_report_in(options_.judge.baseline, options_.out)) options_.judge.baseline = options_.out;
    mark_unfinished(results_, options_.out);
  }

  void select_cases() {
    options_.shard.check();
    const bool official = options_.suites.empty();
    if (official) options_.suites = {official_suite()};
    for (const std::filesystem::path& suite : options_.suites)
      results_.suite_folders.push_back(case_folder_at(suite).path);
    results_.suite_version = suite_version(options_.suites.front());
    if (official && options_.backend.backend == "reference") use_official_lists();
    std::vector<CaseFolder> folders = find_cases(options_.suites);
    for (CaseFolder& folder : folders) {
      if (!is_selected_(folder.name)) continue;
      names_.push_back(folder.name);
      if ((std::ssize(names_) - 1) % options_.shard.count == options_.shard.index - 1)
        cases_.push_back(std::move(folder));
    }
    for (const std::string& glob : options_.filters)
      require(std::ranges::any_of(names_, name_filter({glob})), "no case matches the filter ", glob);
    if (names_.size() == folders.size()) results_.filters.clear();
    results_.selection = short_digest(absl::StrJoin(names_, "\n"));
    results_.planned = std::ssize(cases_);
    // Whole models take longest, so they must not come last.
    std::ranges::stable_partition(cases_, [](const CaseFolder& folder) { return folder.group == "real"; });
    finished_.resize(cases_.size());
  }

  void use_official_lists() {
    OfficialLists lists = official_lists(results_.suite_version);
    if (!lists.warning.empty()) warn(lists.warning);
    options_.judge.default_manifests = std::move(lists.manifests);
  }

  // Manifests may depend on the backend's name, which only its greeting gives.
  void begin(const Greeting& greeting) {
    results_.backend = greeting.name;
    results_.backend_version = greeting.version;
    failure_ = guarded([&] {
      const Judge& judge = judge_.emplace(options_.judge, results_, options_.out);
      for (const std::string& warning : greeting.warnings) warn(warning);
      for (const std::string& warning : judge.warnings()) warn(warning);
      judge.annotate(results_, [&](const std::string& name) {
        return is_selected_(name) && !std::ranges::binary_search(names_, name);
      });
      if (lock_) open_journal();
    });
    failed_ = is_refused_ = !failure_.ok();
  }

  void open_journal() {
    const std::string identity =
        text(results_.backend, " ", results_.backend_version, " ", results_.selection, " ", options_.shard.index, "/",
             options_.shard.count, " ", absl::StrJoin(results_.repeat_flags, " "), " ",
             absl::StrJoin(results_.suite_folders, " "));
    if (const auto earlier = options_.resume ? read_journal(options_.out, identity) : std::nullopt) recover(*earlier);
    Results so_far = results_;
    for (const std::optional<CaseResult>& result : finished_) {
      if (result) so_far.cases.push_back(*result);
    }
    journal_.emplace(*lock_, identity, so_far);
  }

  void recover(const Results& earlier) {
    if (earlier.cases.empty()) return;
    if (!earlier.backend_digest.empty() && earlier.backend_digest != results_.backend_digest)
      return warn("the backend has changed since the run was stopped, so all cases are run again");
    // An early journal does not say when it started.
    const absl::Time start = earlier.start_time().value_or(absl::InfiniteFuture());
    if (const auto file = changed_backend_file(options_.backend, start, results_.start_time().value_or(absl::Now())))
      return warn(text(file->native(), " has changed since the run was stopped, so all cases are run again"));
    // Shards with no label are joined by when they started.
    if (!earlier.started.empty()) results_.started = earlier.started;
    std::map<TestKey, const CaseResult*> recorded;
    for (const CaseResult& result : earlier.cases) recorded[result.key()] = &result;
    for (size_t i = 0; i < cases_.size(); ++i) {
      const auto found = recorded.find({cases_[i].name, cases_[i].group});
      // The manifests may have changed, and no longer hold a case back.
      if (found == recorded.end() || found->second->outcome == Outcome::kNotRun) continue;
      if (found->second->listed_tolerance != tolerance_for(*found->second)) continue;
      if (case_changed_since(cases_[i], start)) continue;
      judge_->judge(finished_[i].emplace(*found->second));
      ++done_;
    }
  }

  std::string tolerance_for(const CaseResult& result) const {
    return describe_tolerance(judge_->classifier().plan(result.facts));
  }

  void warn(const std::string& warning) const {
    if (options_.on_warning) options_.on_warning(warning);
  }

  bool should_stop() const { return failed_ || options_.backend.is_interrupted(); }

  void work() {
    const absl::Status status = guarded([&] {
      BackendOptions backend = options_.backend;
      backend.interrupted = [this] { return should_stop(); };
      Worker worker(backend);
      if (const std::lock_guard lock(mutex_); !judge_ && !failed_) begin(worker.greeting());
      if (failed_) return;

      std::vector<size_t> new_failures;
      for (size_t i = next_++; i < cases_.size() && !should_stop(); i = next_++) {
        if (finished_[i]) continue;
        CaseResult result = run_case(cases_[i], worker, judge_->classifier(), options_.compare);
        // The signal that stops us may have reached the worker too.
        if (result.outcome != Outcome::kPass && should_stop()) break;
        result.listed_tolerance = tolerance_for(result);
        judge_->judge(result);
        if (deserves_rerun(result)) new_failures.push_back(i);
        finish(i, std::move(result));
      }
      // In a new process, in case an earlier case had damaged this one.
      if (!new_failures.empty()) worker.retire();
      for (const size_t i : new_failures) {
        if (should_stop() ||
            run_case(cases_[i], worker, judge_->classifier(), options_.compare).outcome != Outcome::kPass)
          continue;
        const std::lock_guard lock(mutex_);
        finished_[i]->flaky = true;
        if (journal_) journal_->append(*finished_[i]);
      }
    });
    const std::lock_guard lock(mutex_);
    // A fault that follows from being stopped is not the cause.
    if (status.ok() || should_stop()) return;
    failure_ = status;
    failed_ = true;
  }

  bool deserves_rerun(const CaseResult& result) const {
    // A refusal is the backend's own decision, and a first run has thousands. One that passed before is in doubt.
    const bool is_plain_refusal = result.outcome == Outcome::kRefused && result.change != Change::kBroke;
    const bool could_differ = is_failure(result.outcome) && result.outcome != Outcome::kInvalid && !is_plain_refusal;
    return could_differ && result.verdict.test_class == TestClass::kRegression && !judge_->failed_before(result);
  }

  void finish(size_t i, CaseResult result) {
    const std::lock_guard lock(mutex_);
    if (journal_) journal_->append(result);
    ++done_;
    if (options_.on_result) options_.on_result(result, done_, results_.planned);
    finished_[i] = std::move(result);
  }

  SuiteOptions options_;
  std::function<bool(std::string_view)> is_selected_;
  Results results_;
  std::vector<std::string> names_;  // of all shards, sorted
  std::vector<CaseFolder> cases_;
  std::vector<std::optional<CaseResult>> finished_;
  std::optional<FolderLock> lock_;
  std::optional<Judge> judge_;
  std::optional<Journal> journal_;
  std::mutex mutex_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  bool is_refused_ = false;
  absl::Status failure_;
  int64_t done_ = 0;
};

}  // namespace

std::vector<std::string> repeat_flags(const SuiteOptions& options) {
  std::vector<std::string> flags = options.backend.reference_flags;
  const auto add = [&](bool given, const char* flag, const auto& value) {
    if (given) flags.insert(flags.end(), {flag, text(value)});
  };
  const CompareOptions& compare = options.compare;
  add(options.backend.backend != "reference", "--backend", options.backend.backend);
  for (const auto& [key, value] : options.backend.settings) add(true, "--backend-option", text(key, "=", value));
  add(!options.backend.python.empty(), "--python", options.backend.python);
  add(options.backend.timeout_seconds != BackendOptions().timeout_seconds, "--timeout",
      options.backend.timeout_seconds);
  add(!compare.rule.empty(), "--compare", compare.rule);
  add(compare.accumulator != CompareOptions().accumulator, "--accumulator", compare.accumulator);
  add(compare.rtol.has_value(), "--rtol", compare.rtol.value_or(0));
  add(compare.atol.has_value(), "--atol", compare.atol.value_or(0));
  add(compare.rule == "ulp", "--max-ulp", compare.max_ulp);
  add(compare.rule == "rms", "--rms-epsilons", compare.rms_epsilons);
  return flags;
}

absl::StatusOr<Results> run_suite(const SuiteOptions& options) {
  return guarded([&] { return SuiteRun(options).run(); });
}

}  // namespace assay
