#include "conformance/diagnosis/reduction.h"

#include <onnx/onnx_pb.h>

#include <chrono>

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/diff.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "conformance/diagnosis/trial.h"
#include "interpreter/common/status.h"
#include "manifests/audit/causes.h"
#include "support/digest.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

struct Stopped {};

class Reducer {
 public:
  // A trial that hangs may not outlast the budget, so the worker is told of it for as long as the search lasts.
  Reducer(Subject subject, Worker& worker, const ReductionSettings& settings)
      : settings_(settings),
        worker_(worker),
        interrupted_(worker.exchange_interrupted([this] { return must_stop(); })),
        best_(std::move(subject)) {}
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer() { worker_.exchange_interrupted(std::move(interrupted_)); }

  std::optional<Reduction> reduce() {
    const std::optional<Reply> whole = try_on_backend(best_, worker_, settings_.bounds);
    if (!whole) {
      const TimeLimit limit = reference_limit(worker_.options());
      all_values(best_, best_.load({}));  // throws what the reference has against it
    }
    failure_ = whole.value_or(Reply());
    require(failure_.outcome != Outcome::kNotRun, "the run was interrupted");
    has_failure_ = failure_.outcome != Outcome::kPass;
    try {
      if (failure_.outcome == Outcome::kPass || failure_.outcome == Outcome::kMismatch) start_from_faulty_node();
      if (failure_.outcome == Outcome::kPass) return std::nullopt;
      for (bool progress = true; progress;) {
        progress = false;
        for (const auto step : {drop_nodes, open_bodies, shrink_shapes, drop_optional_parts, simplify_values}) {
          // A step may read its subject after it has been replaced.
          while (step(Subject(best_), [this](Subject candidate) { return accept(std::move(candidate)); }))
            progress = true;
        }
      }
    } catch (const Stopped&) {
      require(has_failure_, "the run was interrupted");
      was_stopped_ = true;
    }
    return Reduction{best_, failure_.outcome, failure_.message, trials_, was_stopped_};
  }

 private:
  // There must be a failure to show before the clock may stop the search.
  bool must_stop() const {
    return (interrupted_ && interrupted_()) ||
           (has_failure_ && Clock::now() - started_ > std::chrono::duration<double>(settings_.budget_seconds));
  }

  // A wrong value is found faster, and even if it never reaches an output, by judging each node.
  void start_from_faulty_node() {
    const Subject whole = best_;
    if (whole.model->graph().node_size() < 2) return;
    const absl::StatusOr<Diff> diff = guarded([&] { return diff_on_backend(whole, worker_, settings_.bounds); });
    if (must_stop()) throw Stopped();
    if (!diff.ok()) return;
    const Outcome before = std::exchange(failure_.outcome, Outcome::kMismatch);
    for (const Fault& fault : diff->faults) {
      if (accept(extract_nodes(whole, fault.positions, diff->values))) return;
    }
    failure_.outcome = before;
  }

  bool accept(Subject candidate) {
    if (must_stop()) throw Stopped();
    tidy_up(candidate);
    if (!tried_.insert(sha256(encode(make_request(*candidate.model, {}, candidate.feeds)))).second ||
        !is_as_valid(candidate))
      return false;
    const absl::StatusOr<std::optional<Reply>> tried =
        guarded([&] { return try_on_backend(candidate, worker_, settings_.bounds); });
    // The stop may come while the backend runs, or while it restarts.
    if (!tried.ok() && must_stop()) throw Stopped();
    const std::optional<Reply> reply = value_or_throw(tried);
    if (!reply) return false;
    if (reply->outcome == Outcome::kNotRun) throw Stopped();
    ++trials_;
    if (reply->outcome != failure_.outcome ||
        (reply->outcome != Outcome::kMismatch && message_shape(reply->message) != message_shape(failure_.message)))
      return false;
    best_ = std::move(candidate);
    failure_ = *reply;
    has_failure_ = true;
    return true;
  }

  // A bug report is no good if the model bends a rule that the original kept.
  bool is_as_valid(const Subject& candidate) const {
    const auto runs_strictly = [](const Subject& subject) {
      return guarded([&] {
               return value_or_throw(subject.load({.strict = true}).run(subject.feeds, {.time_limit_seconds = 10}));
             })
          .ok();
    };
    return runs_strictly(candidate) || !runs_strictly(best_);
  }

  const ReductionSettings& settings_;
  Clock::time_point started_ = Clock::now();
  bool has_failure_ = false;
  Worker& worker_;
  std::function<bool()> interrupted_;  // the caller's
  Subject best_;
  Reply failure_;
  std::set<std::string> tried_;
  int64_t trials_ = 0;
  bool was_stopped_ = false;
};

}  // namespace

int Reduction::node_count() const { return subject.model->graph().node_size(); }

std::optional<Reduction> reduce_on_backend(const Subject& subject, Worker& worker, const ReductionSettings& settings) {
  return Reducer(editable_copy(subject), worker, settings).reduce();
}

}  // namespace assay
