#include "conformance/runs/case_run.h"

#include <chrono>
#include <cmath>

#include "conformance/backends/reference_limit.h"
#include "conformance/comparison/judgement.h"
#include "conformance/goldens/kept_bounds.h"
#include "conformance/runs/expected_error.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

constexpr size_t kLongestMessage = 4000;

struct Trial {
  Feeds feeds;
  std::vector<Value> expected;
  Tolerance tolerance;
  std::optional<ModelBounds> bounds;
  std::vector<bool> moved;  // the outputs in which the sign of zero counts
};

Trial prepare(const Case& test, const DataSet& data, const CompareOptions& options, const TestPlan& plan,
              KeptBounds& kept) {
  Trial trial{test.read_inputs(data), test.read_outputs(data)};
  test.check_complete(data, trial.feeds);
  trial.tolerance = choose_tolerance(options, test.settings, plan);
  if (trial.tolerance.rule != Tolerance::Rule::kBound) {
    // Whoever writes down a tolerance takes equal numbers for equal.
    const bool is_stated = plan.rtol || plan.atol || options.rtol || options.atol;
    if (!is_stated) trial.moved = guarded([&] { return moved_outputs(*test.model); }).value_or(std::vector<bool>());
    return trial;
  }
  trial.bounds = kept.of(data);
  at_place("cannot derive bounds", [&] {
    if (trial.bounds) return;
    const Model model = value_or_throw(Model::from_proto(test.model, {}, test.model_path.parent_path()));
    trial.bounds = bound_model(*test.model, model, trial.feeds, bound_settings_for(options.accumulator));
  });
  trial.bounds = centred_on(trial.expected, *std::move(trial.bounds));
  return trial;
}

void record(Reply& reply, CaseResult& result) {
  result.outcome = reply.outcome;
  result.message = reply.message.substr(0, kLongestMessage);
  result.notes = std::move(reply.notes);
  result.log = std::move(reply.log);
}

// Gives how much of the outputs it judged.
Demand judge(const Case& test, const Trial& trial, const std::vector<Value>& outputs, CaseResult& result) {
  const std::vector<ValueInfo>& declared = test.outline.outputs;
  const Judgement judgement =
      trial.bounds ? judge_outputs(outputs, *trial.bounds, declared)
                   : Judgement{compare_outputs(outputs, trial.expected, declared, trial.tolerance, trial.moved)};
  const std::optional<Mismatch>& mismatch = judgement.mismatch;
  if (!mismatch) return judgement.share;
  result.outcome = Outcome::kMismatch;
  result.message = mismatch->message;
  result.error_map = mismatch->map;
  result.needed_rtol = mismatch->needed_rtol;
  result.needed_atol = mismatch->needed_atol;
  return judgement.share;
}

void mark_broken(const absl::Status& status, CaseResult& result) {
  result.outcome = Outcome::kInvalid;
  result.message = status.message();
}

void run_data_sets(const Case& test, Worker& worker, const CompareOptions& options, const TestPlan& plan,
                   CaseResult& result) {
  if (test.data_sets.empty())
    return mark_broken(absl::NotFoundError(text(test.folder.path.native(), ": it has no test_data_set_0")), result);
  PreparedModel model(worker, *test.model, test.model_path, std::ssize(test.data_sets));
  KeptBounds kept(test, bound_settings_for(options.accumulator));
  Demand demand;
  for (const DataSet& data : test.data_sets) {
    const absl::StatusOr<Trial> trial = guarded([&] {
      const TimeLimit limit = reference_limit(worker.options());
      return prepare(test, data, options, plan, kept);
    });
    if (!trial.ok() && worker.options().is_interrupted()) {
      result.outcome = Outcome::kNotRun;
      result.message = "interrupted";
      return;
    }
    if (!trial.ok()) return mark_broken(trial.status(), result);
    Reply reply = model.run(trial->feeds);
    record(reply, result);
    if (reply.outcome == Outcome::kPass) demand += judge(test, *trial, reply.outputs, result);
    if (result.outcome == Outcome::kPass) continue;
    if (test.data_sets.size() > 1) result.message = text(data.name, ": ", result.message);
    return;
  }
  result.judged = demand.judged();
  if (result.judged > 0) return;
  result.outcome = Outcome::kUnjudged;
  result.message = "the backend ran, but no output element carries a demand";
}

}  // namespace

Tolerance choose_tolerance(const CompareOptions& options, const CaseSettings& settings, const TestPlan& plan) {
  Tolerance tolerance{.max_ulp = options.max_ulp, .rms_epsilons = options.rms_epsilons};
  // A tolerance that someone wrote down takes the place of the bounds that a case asks for.
  const bool has_plain_tolerance = plan.rtol || plan.atol || options.rtol || options.atol;
  std::string rule = options.rule.empty() && !has_plain_tolerance ? settings.compare : options.rule;
  if (rule.empty() || (rule == "bound" && (plan.rtol || plan.atol))) rule = "onnx";
  tolerance.rule = parse_rule(rule);
  tolerance.rtol = plan.rtol.value_or(options.rtol.value_or(settings.rtol.value_or(tolerance.rtol)));
  tolerance.atol = plan.atol.value_or(options.atol.value_or(settings.atol.value_or(tolerance.atol)));
  return tolerance;
}

CaseResult run_case(const CaseFolder& folder, Worker& worker, const Classifier& classifier,
                    const CompareOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  CaseResult result{{folder.name, folder.group}, folder.path};
  const absl::StatusOr<Case> test = guarded([&] { return Case::open(folder); });
  if (!test.ok()) {
    mark_broken(test.status(), result);
    return result;
  }
  result.facts = test->facts();
  const TestPlan plan = classifier.plan(result.facts);
  if (!plan.run) return result;

  if (test->settings.expect_error) {
    Reply reply = run_expecting_error(*test, worker);
    record(reply, result);
  } else {
    run_data_sets(*test, worker, options, plan, result);
  }
  if (result.outcome == Outcome::kPass) result.log.clear();
  result.seconds =
      std::round(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count()) / 1e6;
  return result;
}

}  // namespace assay
