#include "conformance/hunt/hunt.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "conformance/backends/launch.h"
#include "conformance/diagnosis/bug_report.h"
#include "conformance/hunt/hunt_folder.h"
#include "conformance/hunt/known_causes.h"
#include "conformance/hunt/steering.h"
#include "conformance/installation.h"
#include "conformance/reports/run_reports.h"
#include "conformance/runs/suite_run.h"
#include "conformance/suites/case.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/random.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// The time for finding the faulty nodes. A finding's name depends on them, so this may exceed the budget a little.
constexpr double kReductionSeconds = 120;
constexpr double kLeastGraceSeconds = 10;
constexpr double kGraceShare = 0.05;
// The time for shrinking the tensors of a new finding, which only makes it easier to read.
constexpr double kPolishSeconds = 3;
constexpr double kOneNodePolishSeconds = 1;

class Hunt {
 public:
  explicit Hunt(HuntOptions options)
      : options_(std::move(options)), bounds_(bound_settings_for(options_.accumulator)) {}

  HuntRecord run() {
    record_.seed = options_.seed;
    record_.run = {
        .assay_version = assay_version(),
        .backend = options_.backend.backend,  // until it gives its name
        .backend_options = options_.backend.settings,
        .suite = "hunt",
        .started = utc_now(),
        .night = options_.night,
        .repeat_flags = repeat_flags({.backend = options_.backend, .compare = {.accumulator = options_.accumulator}}),
        .shard = options_.shard.exists() ? options_.shard : Shard(),
        .selection = "hunt",
        .unfinished = "the hunt did not finish"};
    if (is_report_in(options_.judge.baseline, options_.out)) options_.judge.baseline = options_.out;
    folder_.emplace(options_.out, record_);
    options_.shard.check();
    require(!options_.backend.backend.empty(), "--backend is required");
    check_backend(options_.backend);

    std::vector<std::jthread> threads;
    for (int job = 1; job < (options_.jobs > 0 ? options_.jobs : thread_count()); ++job)
      threads.emplace_back([this] { work(); });
    work();
    threads.clear();

    if (!is_stopped()) record_.run.unfinished.clear();
    if (judge_) failure_.Update(guarded([&] { save(); }));
    throw_if_error(failure_);
    return std::move(record_);
  }

 private:
  // What one thread hunts with.
  struct Job {
    Worker& worker;
    DependenceProbe probe;
    int64_t graph = 0;
  };

  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count(); }
  bool is_stopped() const { return failed_ || options_.backend.is_interrupted(); }

  void save() {
    record_.run.seconds = seconds();
    folder_->save(record_);
  }

  void warn(const std::string& warning) const {
    if (options_.on_warning) options_.on_warning(warning);
  }

  // Manifests may depend on the backend's name, which only its greeting gives.
  void begin(const Greeting& greeting) {
    const std::lock_guard lock(mutex_);
    if (judge_ || failed_) return;
    record_.run.backend = greeting.name;
    record_.run.backend_version = greeting.version;
    Judge judge(options_.judge, record_.run, options_.out);
    for (const std::string& warning : greeting.warnings) warn(warning);
    for (const std::string& warning : judge.warnings()) warn(warning);
    // A hunt that misses an earlier finding has not shown that it is gone.
    judge.annotate(record_.run, [](const std::string&) { return false; });
    folder_->set_aside_earlier_findings();
    judge_.emplace(std::move(judge));
    save();
  }

  void work() {
    const absl::Status status = guarded([&] {
      BackendOptions backend = options_.backend;
      backend.interrupted = [&] { return is_stopped(); };
      Worker worker(backend);
      begin(worker.greeting());
      Job job{worker, {worker, bounds_}};
      while (!is_stopped() && seconds() < options_.budget_seconds) {
        job.graph = next_++ * options_.shard.count + options_.shard.index - 1;
        if (options_.most_graphs && static_cast<uint64_t>(job.graph) >= *options_.most_graphs) break;
        try_graph(job);
      }
    });
    const std::lock_guard lock(mutex_);
    // A fault that follows from being stopped is not the cause.
    if (status.ok() || is_stopped()) return;
    failure_ = status;
    failed_ = true;
  }

  void try_graph(Job& job) {
    const double caution = Random(options_.seed, text("caution ", job.graph)).real(0, 1);
    const std::optional<DrawnGraph> graph = draw_graph(options_.seed, job.graph, steering_.filter(caution));
    if (!graph ||
        !judge_->classifier().plan(facts_of(graph_name(job.graph), kFindingsFolder, graph->subject.outline)).run)
      return;
    Specimen specimen = Specimen::of(graph->subject, graph->feeds);
    const SpecimenTrial trial = try_specimen(specimen, job.worker, [&](size_t set, const std::vector<Value>& outputs) {
      const Subject& subject = specimen.subject;
      if (bounds_.accumulator == graph->settings.bounds.accumulator)
        return judge_outputs(outputs, graph->goldens[set].bounds, subject.outline.outputs);
      return judge_outputs(outputs, bound_model(*subject.model, subject.load({}), specimen.feeds(set), bounds_),
                           subject.outline.outputs);
    });
    // The signal that stops us may have reached the worker too.
    if (is_stopped()) return;
    count(trial);
    if (trial.outcome() == Outcome::kPass) return steering_.learn_pass(specimen);
    specimen.end_with(trial.data_set);
    if (!is_known(job, specimen, trial)) examine(job, specimen, trial);
  }

  // Counts a hit if the failure has a known cause.
  bool is_known(const Job& job, const Specimen& specimen, const SpecimenTrial& trial) {
    const std::optional<KnownCauses::Match> match = known_.recognize(specimen, trial, job.worker, bounds_);
    if (!match) return false;
    if (match->part.node_count() == 1) steering_.learn_failure(match->part);
    return count_hit(match->name, match->name);
  }

  void count(const SpecimenTrial& trial) {
    const std::lock_guard lock(mutex_);
    const bool has_passed = trial.outcome() == Outcome::kPass && trial.was_judged;
    ++record_.graphs;
    record_.passed += has_passed ? 1 : 0;
    record_.judged += has_passed || trial.outcome() == Outcome::kMismatch ? 1 : 0;
    record_.refused += trial.outcome() == Outcome::kRefused ? 1 : 0;
    record_.run.seconds = seconds();
    if (options_.on_progress) options_.on_progress(record_);
  }

  // Whether it makes a better case than the finding of that name has.
  bool is_plainer(const Reduction& reduction, const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto known = record_.findings.find(name);
    return known != record_.findings.end() && known->second.is_slight && !is_slight(reduction.failure);
  }

  // A known fault is reduced only until its nodes are found. A new one has its tensors shrunk too.
  std::optional<Reduction> reduce(const Job& job, const Specimen& specimen, std::string& first_name) {
    const auto seconds_to_polish = [&](const Reduction& found) {
      first_name = finding_name(found);
      const bool is_lacking = found.outcome() == Outcome::kRefused && found.specimen.node_count() == 1;
      const std::lock_guard lock(mutex_);
      if (is_lacking || found.outcome() == Outcome::kTimeout ||
          (final_names_.contains(first_name) && !is_plainer(found, final_names_.at(first_name))))
        return 0.0;
      return found.specimen.node_count() == 1 ? kOneNodePolishSeconds : kPolishSeconds;
    };
    const double grace = std::max(kLeastGraceSeconds, kGraceShare * options_.budget_seconds);
    const double allowed = std::min(kReductionSeconds, options_.budget_seconds + grace - seconds());
    return reduce_on_backend(specimen, job.worker, {bounds_, allowed, true, seconds_to_polish});
  }

  void examine(Job& job, const Specimen& specimen, const SpecimenTrial& trial) {
    std::string first_name;
    std::optional<Reduction> reduction = reduce(job, specimen, first_name);
    const bool is_flaky = !reduction;
    // A busy machine can make any model late once.
    if (is_flaky && (trial.outcome() == Outcome::kTimeout || trial.outcome() == Outcome::kRefused)) return;
    if (is_flaky) reduction = Reduction{specimen, trial};
    if (!reduction->has_fewest_nodes && (is_stopped() || reduction->outcome() == Outcome::kRefused)) return;
    if (reduction->specimen.node_count() == 1) steering_.learn_failure(reduction->as_found());

    const std::string name = is_flaky ? text("test_", to_string(trial.outcome()), "_flaky") : finding_name(*reduction);
    if (first_name.empty()) first_name = name;
    const bool is_refusal = reduction->outcome() == Outcome::kRefused;
    if (is_refusal && reduction->specimen.node_count() == 1) return count_refusal(*reduction);
    if (!is_plainer(*reduction, name) && count_hit(first_name, name))
      return remember(specimen, trial, *reduction, first_name);
    const Dependence dependence =
        reduction->has_fewest_nodes ? job.probe.of(reduction->specimen, reduction->outcome()) : Dependence();
    // A refusal is a fault only where the optimizer makes something of the nodes that it then cannot run.
    if (is_refusal && !dependence.needs_optimizer().value_or(false)) {
      steering_.learn_failure(reduction->as_found());
      const std::lock_guard lock(mutex_);
      final_names_[first_name] = "";
      return;
    }
    add_finding(job, first_name, name, *reduction, dependence, is_flaky);
    remember(specimen, trial, *reduction, first_name);
  }

  // What this hit of a finding adds to what is known of it.
  void remember(const Specimen& whole, const SpecimenTrial& trial, const Reduction& reduction,
                const std::string& first_name) {
    const std::lock_guard lock(mutex_);
    const auto finding = record_.findings.find(final_names_.at(first_name));
    if (finding == record_.findings.end()) return;
    known_.remember(whole, trial, reduction, finding->first);
    for (const std::string& op : reduction.as_found().subject.outline.ops) {
      if (reduction.before_substitutes && std::ranges::count(finding->second.result.facts.ops, op) == 0)
        finding->second.other_ops.insert(op);
    }
  }

  void count_refusal(const Reduction& reduction) {
    const std::lock_guard lock(mutex_);
    for (const std::string& op : reduction.specimen.subject.outline.ops) ++record_.refused_operators[op];
  }

  // Says whether the fault is known.
  bool count_hit(const std::string& first_name, const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (record_.findings.contains(name)) final_names_.emplace(first_name, name);
    const auto known = final_names_.find(first_name);
    if (known == final_names_.end()) return false;
    if (!known->second.empty()) ++record_.findings.at(known->second).hits;
    return true;
  }

  void add_finding(const Job& job, const std::string& first_name, const std::string& name, const Reduction& reduction,
                   const Dependence& dependence, bool is_flaky) {
    const FileSet files = bug_report_files(reduction, dependence, job.worker, bounds_);
    HuntFinding finding{.result = {.facts = facts_of(name, kFindingsFolder, reduction.specimen.subject.outline),
                                   .outcome = reduction.outcome(),
                                   .message = reduction.message().substr(0, kLongestMessage),
                                   .log = reduction.failure.reply.log,
                                   .flaky = is_flaky},
                        .title = failure_title(reduction),
                        .nodes = reduction.specimen.node_count(),
                        .data_sets = reduction.specimen.set_count(),
                        .first_graph = job.graph,
                        .is_reduced = reduction.has_fewest_nodes,
                        .is_slight = is_slight(reduction.failure),
                        .dependence = dependence};
    if (const std::optional<Mismatch>& mismatch = reduction.failure.judgement.mismatch)
      finding.result.error_map = mismatch->map;
    judge_->judge(finding.result);

    const std::lock_guard lock(mutex_);
    // Another job may have found it meanwhile.
    const bool replaces = is_plainer(reduction, name);
    if (!replaces && count_hit(first_name, name)) return;
    if (replaces) {
      finding.hits += record_.findings.at(name).hits;
      finding.first_graph = record_.findings.at(name).first_graph;
      finding.other_ops = record_.findings.at(name).other_ops;
    }
    finding.result.folder = folder_->add_case(name, files);
    final_names_[first_name] = name;
    const HuntFinding& added = record_.findings[name] = std::move(finding);
    save();
    if (options_.on_finding && !replaces) options_.on_finding(added);
  }

  HuntOptions options_;
  BoundSettings bounds_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::optional<HuntFolder> folder_;
  std::optional<Judge> judge_;
  Steering steering_;
  KnownCauses known_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> failed_ = false;

  std::recursive_mutex mutex_;  // for the rest
  HuntRecord record_;
  // From a fault's name once its nodes are found to its name once it is wholly reduced; empty for what is no fault.
  std::map<std::string, std::string> final_names_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<HuntRecord> hunt(const HuntOptions& options) {
  return guarded([&] { return Hunt(options).run(); });
}

}  // namespace assay
