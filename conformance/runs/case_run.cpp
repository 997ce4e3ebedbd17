#include "conformance/runs/case_run.h"

#include <onnx/onnx_pb.h>

#include <chrono>
#include <cmath>

#include "conformance/backends/reference_limit.h"
#include "conformance/comparison/judgement.h"
#include "conformance/goldens/kept_bounds.h"
#include "conformance/runs/expected_error.h"
#include "conformance/runs/rounding.h"
#include "interpreter/common/status.h"
#include "reference_ops/bounds/parts.h"

namespace assay {
namespace {

// Bounds take a dozen runs of a model, which is too much to spend unasked on a large one.
constexpr int64_t kMostElementsToBound = 1 << 20;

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

Judgement judge_trial(const Case& test, const Trial& trial, const std::vector<Value>& outputs) {
  const std::vector<ValueInfo>& declared = test.outline.outputs;
  return trial.bounds ? judge_outputs(outputs, *trial.bounds, declared)
                      : Judgement{compare_outputs(outputs, trial.expected, declared, trial.tolerance, trial.moved)};
}

void mark_broken(const absl::Status& status, CaseResult& result) {
  result.outcome = Outcome::kInvalid;
  result.message = status.message();
}

// A case with an empty tensor makes a poor example of a failure that other cases show too, so it gives 0.
int64_t elements_in(const Case& test, const Trial& trial) {
  std::vector<Value> values = trial.expected;
  for (const auto& [name, value] : trial.feeds) values.push_back(value);
  int64_t elements = 0;
  for (const Value& value : values) {
    for (const Tensor& part : parts_of(value)) {
      if (part.size() == 0) return 0;
      elements += part.size();
    }
  }
  for (const onnx::TensorProto& weights : test.model->graph().initializer()) {
    double count = 1;
    for (const int64_t size : weights.dims())
      count = std::clamp<double>(count * static_cast<double>(size), 0, INT32_MAX);
    elements += static_cast<int64_t>(count);
  }
  return elements;
}

// Runs a case's data sets in order on one prepared model.
class DataSetRuns {
 public:
  DataSetRuns(const Case& test, Worker& worker, const CompareOptions& options, const TestPlan& plan)
      : test_(test),
        worker_(worker),
        options_(options),
        plan_(plan),
        model_(worker, *test.model, test.model_path, std::ssize(test.data_sets)) {}

  void run(CaseResult& result) {
    KeptBounds kept(test_, bound_settings_for(options_.accumulator));
    Demand demand;
    for (const DataSet& data : test_.data_sets) {
      const absl::StatusOr<Trial> trial = trial_for(data, options_, kept);
      if (!trial.ok() && worker_.options().is_interrupted()) {
        result.outcome = Outcome::kNotRun;
        result.message = "interrupted";
        return;
      }
      if (!trial.ok()) return mark_broken(trial.status(), result);
      Reply reply = model_.run(trial->feeds);
      record(reply, result);
      Judgement judgement;
      if (reply.outcome == Outcome::kPass) {
        judgement = judge_trial(test_, *trial, outputs_.emplace_back(std::move(reply.outputs)));
        demand += judgement.share;
        if (!judgement.mismatch) continue;
      }
      result.elements = elements_in(test_, *trial);
      if (judgement.mismatch) describe(*judgement.mismatch, *trial, result);
      if (test_.data_sets.size() > 1) result.message = text(data.name, ": ", result.message);
      return;
    }
    result.judged = demand.judged();
    if (result.judged > 0) return;
    result.outcome = Outcome::kUnjudged;
    result.message = "the backend ran, but the case allows any value in every output element";
  }

 private:
  absl::StatusOr<Trial> trial_for(const DataSet& data, const CompareOptions& options, KeptBounds& kept) const {
    return guarded([&] {
      const TimeLimit limit = reference_limit(worker_.options());
      return prepare(test_, data, options, plan_, kept);
    });
  }

  void describe(const Mismatch& mismatch, const Trial& trial, CaseResult& result) {
    result.outcome = Outcome::kMismatch;
    result.message = mismatch.message;
    result.error_map = mismatch.map;
    result.needed_rtol = mismatch.needed_rtol;
    result.needed_atol = mismatch.needed_atol;
    // Only a difference in values has a map.
    if (!mismatch.map) return;
    result.is_rounding_sized = differs_by_rounding(outputs_.back(), trial.expected);
    for (const auto& [flags, options] : other_settings(trial, result)) {
      if (!passes_under(options)) continue;
      result.is_rounding_sized = true;
      result.passes_with = flags;
      return;
    }
  }

  // Those that might explain a mismatch, the strictest first.
  std::vector<std::pair<std::string, CompareOptions>> other_settings(const Trial& trial,
                                                                     const CaseResult& result) const {
    std::vector<std::pair<std::string, CompareOptions>> settings;
    const bool is_bounded = trial.bounds.has_value();
    const bool is_near = result.is_rounding_sized || result.needed_rtol.has_value();
    const bool may_bound = is_bounded || (is_near && result.elements > 0 && result.elements <= kMostElementsToBound);
    if (may_bound && !is_bounded)
      settings.emplace_back("--compare bound", CompareOptions{"bound", options_.accumulator});
    for (const std::string type : {"float16", "bfloat16"}) {
      if (may_bound && type != options_.accumulator && std::ranges::count(result.facts.types, type) > 0)
        settings.emplace_back(text(is_bounded ? "" : "--compare bound ", "--accumulator ", type),
                              CompareOptions{"bound", type});
    }
    // What ONNX's own runner allows.
    const Tolerance usual;
    if (is_near) {
      settings.emplace_back(
          text(options_.rule.empty() ? "" : "--compare onnx ", "--rtol ", usual.rtol, " --atol ", usual.atol),
          CompareOptions{"onnx", options_.accumulator, usual.rtol, usual.atol});
    }
    return settings;
  }

  // Judges the outputs that the backend has already given, and runs only the data sets after them.
  bool passes_under(const CompareOptions& options) {
    KeptBounds kept(test_, bound_settings_for(options.accumulator));
    Demand demand;
    for (size_t i = 0; i < test_.data_sets.size() && !has_failed_to_run_; ++i) {
      const absl::StatusOr<Trial> trial = trial_for(test_.data_sets[i], options, kept);
      if (!trial.ok()) return false;
      if (i == outputs_.size()) {
        Reply reply = model_.run(trial->feeds);
        has_failed_to_run_ = reply.outcome != Outcome::kPass;
        outputs_.push_back(std::move(reply.outputs));
      }
      const Judgement judgement = judge_trial(test_, *trial, outputs_[i]);
      if (judgement.mismatch) return false;
      demand += judgement.share;
    }
    return !has_failed_to_run_ && demand.judged() > 0;
  }

  const Case& test_;
  Worker& worker_;
  const CompareOptions& options_;
  const TestPlan& plan_;
  PreparedModel model_;
  std::vector<std::vector<Value>> outputs_;
  bool has_failed_to_run_ = false;
};

std::string_view lack_of_data_sets(const std::filesystem::path& folder) {
  std::error_code unknown;
  const bool is_other_format = std::filesystem::exists(folder / "check.c", unknown) ||
                               std::filesystem::exists(folder / "data_set_0.npz", unknown);
  return is_other_format ? "it is a golden for C or numpy; to run it here, write it with --format onnx"
                         : "it has no test_data_set_0";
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
  } else if (test->data_sets.empty()) {
    mark_broken(absl::NotFoundError(text(folder.path.native(), ": ", lack_of_data_sets(folder.path))), result);
  } else {
    DataSetRuns(*test, worker, options, plan).run(result);
  }
  if (result.outcome == Outcome::kPass) result.log.clear();
  result.seconds =
      std::round(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count()) / 1e6;
  return result;
}

}  // namespace assay
