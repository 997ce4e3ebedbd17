#include "conformance/diagnosis/reduction.h"

#include <onnx/onnx_pb.h>

#include <chrono>
#include <cmath>
#include <numeric>

#include "absl/strings/match.h"
#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/declarations.h"
#include "conformance/diagnosis/diff.h"
#include "conformance/diagnosis/failure_cause.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/onnx_checker.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"
#include "support/digest.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;
using Step = bool (*)(const Subject&, Accept);

// Errors within this factor of each other may have one cause.
constexpr double kLikeErrors = 100;

struct Stopped {};

// What a step's candidate is to the failure so far, which decides what it must show.
enum class Kinship {
  kPart,          // fewer nodes
  kSimplerForm,   // the same nodes
  kLikeOperator,  // another operator in one node
  kEqualSizes,    // the same nodes, in sizes that hide the fault from checks of shapes
};

// Where the last data set has shrunk along an axis, so does an earlier one that had the same size there.
Value shrunk_alike(const Value& earlier, const Value& last_before, const Value& last_now) {
  for (const Value* value : {&earlier, &last_before, &last_now}) {
    if (value->kind() != ValueKind::kTensor || value->tensor().rank() != earlier.tensor().rank()) return earlier;
  }
  Tensor tensor = earlier.tensor();
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = last_now.tensor().dim(axis);
    if (tensor.dim(axis) == last_before.tensor().dim(axis) && size < tensor.dim(axis))
      tensor = slice_axis(tensor, axis, 0, size);
  }
  return tensor;
}

// The bounds of a part may be wider than the whole's, while the backend gives the same wrong output.
bool is_same_answer(const SpecimenTrial& a, const SpecimenTrial& b) {
  return a.judgement.output < a.reply.outputs.size() && b.judgement.output < b.reply.outputs.size() &&
         has_same_bits(a.reply.outputs[a.judgement.output], b.reply.outputs[b.judgement.output]);
}

class Reducer {
 public:
  // A trial that hangs may not outlast the budget, so the worker is told of it for as long as the search lasts.
  Reducer(Specimen specimen, Worker& worker, const ReductionSettings& settings)
      : settings_(settings),
        worker_(worker),
        interrupted_(worker.exchange_interrupted([this] { return must_stop(); })),
        best_{std::move(specimen)} {}
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer() { worker_.exchange_interrupted(std::move(interrupted_)); }

  std::optional<Reduction> reduce() {
    try_whole();
    try {
      const bool may_hide_fault = !has_failure_ || best_.outcome() == Outcome::kMismatch;
      if (may_hide_fault && !settings_.is_hunting) start_from_faulty_node();
      if (!has_failure_) return std::nullopt;
      start_from_suspects();
      drop_all_that_can_go();
      best_.has_fewest_nodes = true;
      if (settings_.seconds_to_polish) {
        const double allowed = settings_.seconds_to_polish(best_);
        if (allowed <= 0) return best_;
        last_trial_by_ = seconds() + allowed;
      }
      while (simplify()) drop_all_that_can_go();
    } catch (const Stopped&) {
      require(has_failure_, "the run was interrupted");
      best_.was_stopped = true;
    }
    return best_;
  }

 private:
  const Subject& subject() const { return best_.specimen.subject; }
  double seconds() const { return std::chrono::duration<double>(Clock::now() - started_).count(); }

  // There must be a failure to show before the clock may stop the search.
  bool must_stop() const {
    return (interrupted_ && interrupted_()) || (has_failure_ && seconds() > settings_.budget_seconds);
  }

  ReferenceRun run_reference(const Specimen& specimen) const {
    const TimeLimit limit = reference_limit(worker_.options());
    return ReferenceRun(specimen);
  }

  // As it was given, but for outputs that have no declared shape.
  void try_whole() {
    Specimen& whole = best_.specimen;
    reference_ = run_reference(whole);
    declarations_ = Declarations(whole, *reference_);
    if (std::ranges::any_of(subject().outline.outputs, [](const ValueInfo& output) {
          return output.type.kind == ValueKind::kAbsent ||
                 (output.type.kind == ValueKind::kTensor && !output.type.shape);
        }))
      declarations_.without_annotations().declare_results(whole, *reference_);
    passes_checker_ = !checker_objection(*subject().model);
    best_.failure = try_specimen(whole, *reference_, worker_, settings_.bounds);
    require(best_.outcome() != Outcome::kNotRun, "the run was interrupted");
    has_failure_ = is_failure(best_.outcome());
    if (has_failure_) end_with_failure();
  }

  void end_with_failure() {
    best_.specimen.end_with(best_.failure.data_set);
    reference_->values.resize(best_.specimen.set_count());
    cause_ = failure_cause(best_.specimen, best_.failure);
  }

  // A wrong value is found faster, and even if it never reaches an output, by judging each node.
  void start_from_faulty_node() {
    const Specimen whole = best_.specimen;
    if (whole.node_count() < 2) return;
    for (size_t set = has_failure_ ? whole.set_count() - 1 : 0; set < whole.set_count(); ++set) {
      Subject one = whole.subject;
      one.feeds = whole.feeds(set);
      const absl::StatusOr<Diff> diff = guarded([&] { return diff_on_backend(one, worker_, settings_.bounds); });
      if (must_stop()) throw Stopped();
      if (!diff.ok()) continue;
      for (const Fault& fault : diff->faults) {
        if (accept({extract_nodes(one, fault.positions, diff->values)}, declarations_)) return;
      }
    }
  }

  // The nodes that lead to the wrong output, or one that the backend's message names.
  void start_from_suspects() {
    const Subject whole = subject();
    const Feeds values = reference_->values.back();
    const auto& nodes = whole.model->graph().node();
    if (best_.outcome() == Outcome::kMismatch) {
      const std::string& output = whole.outline.outputs.at(best_.failure.judgement.output).name;
      if (const std::vector<int> positions = nodes_behind(whole, output); !positions.empty())
        accept_edit(extract_nodes(whole, positions, values, {output}));
      return;
    }
    const std::string message = best_.message();
    for (int position = 0; position < nodes.size() && nodes.size() > 1; ++position) {
      if (absl::StrContains(message, nodes[position].op_type()) &&
          accept_edit(extract_nodes(whole, {position}, values)))
        return;
    }
  }

  bool repeat(Kinship kinship, std::initializer_list<Step> steps) {
    kinship_ = kinship;
    bool progress = false;
    for (const Step step : steps) {
      // A step may read its subject after it has been replaced.
      while (step(Subject(subject()), [this](Subject candidate) { return accept_edit(std::move(candidate)); }))
        progress = true;
    }
    return progress;
  }

  void drop_all_that_can_go() {
    for (bool progress = true; progress;) {
      kinship_ = Kinship::kPart;
      progress = drop_data_set();
      if (repeat(Kinship::kPart, {drop_nodes, open_bodies, bypass_nodes, fold_nodes})) {
        progress = true;
        best_.before_substitutes.reset();
      }
      progress |= drop_declarations();
      // Each trial of a hang takes the whole time limit.
      if (!progress && settings_.is_hunting && best_.outcome() != Outcome::kTimeout) progress = generalize();
    }
  }

  // Takes out what differs between the failures of one fault.
  bool generalize() {
    const bool is_one_node = best_.specimen.node_count() == 1;
    // That only tells what the backend lacks.
    if (is_one_node && best_.outcome() == Outcome::kRefused) return false;
    if (repeat(Kinship::kPart, {use_stand_ins_in_bodies})) return true;
    if (!is_one_node && repeat(Kinship::kPart, {drop_optional_parts, use_stand_ins})) return true;

    const Specimen found = best_.specimen;
    bool progress = false;
    if (!is_one_node && found.earlier.empty()) {
      progress = repeat(Kinship::kSimplerForm, {use_common_type});
      if (best_.outcome() == Outcome::kError || cause_ == "shape")
        progress |= repeat(Kinship::kEqualSizes, {use_equal_sizes});
    }
    // An attribute that the fault does not need would keep a node from its like.
    if (is_one_node && cause_ == "shape") progress = repeat(Kinship::kSimplerForm, {drop_optional_parts});
    progress |= repeat(Kinship::kLikeOperator, {use_like_operators});
    if (progress && !best_.before_substitutes) best_.before_substitutes = found;
    return progress;
  }

  bool simplify() { return repeat(Kinship::kSimplerForm, {shrink_shapes, drop_optional_parts, simplify_values}); }

  bool drop_data_set() {
    const size_t count = best_.specimen.earlier.size();
    if (count > 1 && accept({editable_copy(subject())}, declarations_)) return true;
    for (size_t set = 0; set < count; ++set) {
      Specimen fewer{editable_copy(subject()), best_.specimen.earlier};
      fewer.earlier.erase(fewer.earlier.begin() + static_cast<ptrdiff_t>(set));
      if (accept(std::move(fewer), declarations_)) return true;
    }
    return false;
  }

  bool drop_declarations() {
    const auto accepts = [&](const Declarations& declarations) {
      return accept({editable_copy(subject()), best_.specimen.earlier}, declarations);
    };
    return (declarations_.has_symbols() && accepts({})) ||
           (declarations_.has_annotations() && accepts(declarations_.without_annotations()));
  }

  // The steps see the last data set alone. The earlier ones get their own values of whatever has become an input.
  bool accept_edit(Subject edited) {
    Specimen candidate{std::move(edited)};
    const Feeds& last = reference_->values.back();
    for (size_t set = 0; set + 1 < reference_->values.size(); ++set) {
      Feeds& feeds = candidate.earlier.emplace_back(candidate.subject.feeds);
      for (auto& [name, value] : feeds) {
        const auto own = reference_->values[set].find(name);
        if (own != reference_->values[set].end()) value = shrunk_alike(own->second, last.at(name), value);
      }
    }
    return accept(std::move(candidate), declarations_);
  }

  bool accept(Specimen candidate, const Declarations& declarations) {
    if (must_stop() || seconds() > last_trial_by_) throw Stopped();
    tidy_up(candidate.subject);
    for (Feeds& feeds : candidate.earlier)
      std::erase_if(feeds, [&](const auto& feed) { return !candidate.subject.feeds.contains(feed.first); });
    declarations.declare_inputs(candidate);
    if (candidate.subject.outline.outputs.empty() || !is_new(candidate, declarations)) return false;

    absl::StatusOr<ReferenceRun> reference = guarded([&] { return run_reference(candidate); });
    if (!reference.ok()) return false;
    declarations.declare_results(candidate, *reference);
    // A bug report is no good if its model breaks a rule that the original kept, and new infinities lead to other bugs.
    if (reference->bends_rules > reference_->bends_rules || reference->is_degenerate > reference_->is_degenerate ||
        (passes_checker_ && checker_objection(*candidate.subject.model)))
      return false;

    absl::StatusOr<SpecimenTrial> tried =
        guarded([&] { return try_specimen(candidate, *reference, worker_, settings_.bounds); });
    // The stop may come while the backend runs, or while it restarts.
    if (tried.ok() ? tried->outcome() == Outcome::kNotRun : must_stop()) throw Stopped();
    SpecimenTrial trial = value_or_throw(std::move(tried));
    ++best_.trials;
    if (!is_same_failure(candidate, trial)) return false;
    if (kinship_ >= Kinship::kLikeOperator && !needs_every_node(candidate, *reference)) return false;
    best_.specimen = std::move(candidate);
    best_.failure = std::move(trial);
    reference_ = *std::move(reference);
    declarations_ = Declarations(declarations);
    has_failure_ = true;
    end_with_failure();
    return true;
  }

  bool is_new(const Specimen& candidate, const Declarations& declarations) {
    std::string identity = text(declarations.has_annotations(), declarations.has_symbols());
    for (size_t set = 0; set < candidate.set_count(); ++set)
      identity += sha256(encode(make_request(*candidate.subject.model, {}, candidate.feeds(set))));
    return tried_.insert(identity).second;
  }

  bool is_same_failure(const Specimen& candidate, const SpecimenTrial& trial) const {
    const bool is_mismatch = trial.outcome() == Outcome::kMismatch;
    if (!has_failure_) return is_mismatch;
    if (kinship_ == Kinship::kEqualSizes)
      return is_mismatch && trial.judgement.worst_ratio >= kPlainError && failure_cause(candidate, trial) == "values";
    if (trial.outcome() != best_.outcome()) {
      return is_mismatch && settings_.is_hunting && kinship_ == Kinship::kPart && best_.outcome() == Outcome::kError &&
             candidate.node_count() < best_.specimen.node_count() && trial.judgement.worst_ratio >= kPlainError;
    }
    if (is_slight(trial) && best_.failure.judgement.worst_ratio >= kPlainError && !is_same_answer(trial, best_.failure))
      return false;
    if (kinship_ == Kinship::kLikeOperator) return is_shared_failure(candidate, trial);
    // A wrong value or shape may look quite different a few nodes later.
    if (is_mismatch && kinship_ == Kinship::kPart) return true;
    const std::string cause = failure_cause(candidate, trial);
    return cause == cause_ || (settings_.is_hunting && root_of(cause) == root_of(cause_));
  }

  // Whether a like operator fails for the same reason. The more nodes a fault needs, the less that can be chance.
  bool is_shared_failure(const Specimen& candidate, const SpecimenTrial& trial) const {
    if (trial.outcome() != Outcome::kMismatch && candidate.node_count() > 2) return true;
    if (root_of(cause_for_any_operator(candidate, trial)) !=
        root_of(cause_for_any_operator(best_.specimen, best_.failure)))
      return false;
    if (trial.outcome() != Outcome::kMismatch || candidate.node_count() > 1) return true;
    if (cause_ == "shape" || cause_ == "type") return true;
    // Two kernels may each have a bug of their own, unless the second only copies, or both err alike in a rarer type.
    const ModelOutline& outline = candidate.subject.outline;
    const Traits& traits = traits_of(outline.ops[0]);
    const auto [less, more] = std::minmax(trial.judgement.worst_ratio, best_.failure.judgement.worst_ratio);
    return (traits.elementwise && traits.copies.has(0)) ||
           (std::ranges::count(outline.types, ElementType::kFloat32) == 0 && more <= kLikeErrors * less);
  }

  // If fewer nodes fail too, then a substitute has led to a fault of its own.
  bool needs_every_node(const Specimen& candidate, const ReferenceRun& reference) {
    const int count = candidate.node_count();
    for (int left_out = 0; left_out < count && count > 1; ++left_out) {
      std::vector<int> others(count);
      std::iota(others.begin(), others.end(), 0);
      std::erase(others, left_out);
      Subject part = extract_nodes(candidate.subject, others, reference.values.back());
      const auto reply = guarded([&] { return try_on_backend(part, worker_, settings_.bounds); });
      if (must_stop()) throw Stopped();
      ++best_.trials;
      if (!reply.ok() || (reply->has_value() && is_failure((*reply)->outcome))) return false;
    }
    return true;
  }

  const ReductionSettings& settings_;
  Clock::time_point started_ = Clock::now();
  double last_trial_by_ = HUGE_VAL;
  bool has_failure_ = false;
  Worker& worker_;
  std::function<bool()> interrupted_;  // the caller's
  Reduction best_;
  // These four belong to the best so far.
  std::optional<ReferenceRun> reference_;
  Declarations declarations_;
  std::string cause_;
  bool passes_checker_ = false;
  Kinship kinship_ = Kinship::kPart;
  std::set<std::string> tried_;
};

}  // namespace

std::optional<Reduction> reduce_on_backend(const Specimen& specimen, Worker& worker,
                                           const ReductionSettings& settings) {
  return Reducer({editable_copy(specimen.subject), specimen.earlier}, worker, settings).reduce();
}

}  // namespace assay
