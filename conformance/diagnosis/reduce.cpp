#include "conformance/diagnosis/reduce.h"

#include <onnx/defs/printer.h>

#include <chrono>

#include "absl/strings/str_format.h"
#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/diff.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "conformance/diagnosis/trial.h"
#include "conformance/goldens/case_files.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "manifests/audit/causes.h"
#include "reference_ops/primitives/convert.h"
#include "support/digest.h"

namespace assay {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kMostElementsShown = 256;

struct Stopped {};

class Reducer {
 public:
  Reducer(const ReduceOptions& options, Subject subject)
      : options_(options), worker_(within_budget(options.backend)), best_(std::move(subject)) {}

  void reduce() {
    const std::optional<Reply> whole = try_on_backend(best_, worker_, options_.bounds);
    if (!whole) {
      const TimeLimit limit = reference_limit(worker_.options());
      all_values(best_, best_.load({}));  // throws what the reference has against it
    }
    failure_ = whole.value_or(Reply());
    require(failure_.outcome != Outcome::kNotRun, "the run was interrupted");
    has_failure_ = failure_.outcome != Outcome::kPass;
    try {
      if (failure_.outcome == Outcome::kPass || failure_.outcome == Outcome::kMismatch) start_from_faulty_node();
      require(failure_.outcome != Outcome::kPass, worker_.greeting().name,
              " runs it within rounding, so there is nothing to reduce");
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
  }

  const Subject& best() const { return best_; }
  const Greeting& backend() const { return worker_.greeting(); }
  Reduced summary() const {
    return {failure_.outcome, failure_.message, best_.model->graph().node_size(), 0, trials_, was_stopped_};
  }

 private:
  // There must be a failure to show before the clock may stop the search.
  bool must_stop() const {
    return options_.backend.is_interrupted() ||
           (has_failure_ && Clock::now() - started_ > std::chrono::duration<double>(options_.budget_seconds));
  }

  // A trial that hangs may not outlast the budget.
  BackendOptions within_budget(BackendOptions backend) const {
    backend.interrupted = [this] { return must_stop(); };
    return backend;
  }

  // A wrong value is found faster, and even if it never reaches an output, by judging each node.
  void start_from_faulty_node() {
    const Subject whole = best_;
    if (whole.model->graph().node_size() < 2) return;
    const absl::StatusOr<Diff> diff = guarded([&] { return diff_on_backend(whole, worker_, options_.bounds); });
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
        guarded([&] { return try_on_backend(candidate, worker_, options_.bounds); });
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

  const ReduceOptions& options_;
  Clock::time_point started_ = Clock::now();
  bool has_failure_ = false;
  Worker worker_;
  Subject best_;
  Reply failure_;
  std::set<std::string> tried_;
  int64_t trials_ = 0;
  bool was_stopped_ = false;
};

std::string show_values(const NamedValues& values) {
  std::string shown;
  for (const auto& [name, value] : values) {
    shown += text(name, ": ", value);
    if (value.kind() == ValueKind::kTensor && is_numeric(value.element_type())) {
      const Tensor& tensor = value.tensor();
      for (int64_t i = 0; i < std::min(tensor.size(), kMostElementsShown); ++i) {
        shown += text(
            i == 0 ? " = " : ", ",
            is_floating(tensor.type())
                ? absl::StrFormat("%.*g", tensor.type() == ElementType::kFloat64 ? 17 : 9, element<double>(tensor, i))
            : is_signed(tensor.type()) ? text(element<int64_t>(tensor, i))
                                       : text(element<uint64_t>(tensor, i)));
      }
      if (tensor.size() > kMostElementsShown) shown += ", ...";
    }
    shown += "\n";
  }
  return shown;
}

// Indented, which no text inside can end.
std::string code_block(std::string_view code) {
  std::string block = "    ";
  for (const char c : code) block += c == '\n' || c == '\r' ? "\n    " : std::string(1, c);
  return block.substr(0, block.find_last_not_of(" \n") + 1) + "\n";
}

Reduced reduce_and_write(const ReduceOptions& options) {
  const std::filesystem::path folder = case_folder_at(options.out).path;
  const bool replace = options.force || (std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder));
  const Subject subject = Subject::open(options.subject);
  std::error_code absent;
  require(!std::filesystem::equivalent(subject.folder(), folder, absent), options.out.native(),
          " holds the model that is to be reduced: choose another --out");
  check_may_write(folder, replace);
  Reducer reducer(options, editable_copy(subject));
  reducer.reduce();

  const Subject& best = reducer.best();
  Reduced reduced = reducer.summary();
  const GoldenSettings settings{.bounds = options.bounds};
  const Golden golden = compute_golden(best, settings);
  for (const auto& [name, value] : golden.inputs)
    reduced.input_elements += value.kind() == ValueKind::kTensor ? value.tensor().size() : 0;
  for (const auto& proto : best.model->graph().initializer())
    reduced.input_elements += element_count(Shape(proto.dims().begin(), proto.dims().end()));

  FileSet files = case_files(best, {golden}, settings);
  files["model.txt"] = reduced.input_elements <= 100 * kMostElementsShown ? onnx::ProtoToString(*best.model) + "\n"
                                                                          : "The model is too large to show as text.\n";
  files["report.md"] = text("The failure:\n\n",
                            code_block(text(reducer.backend().name, " ", reducer.backend().version, ": ",
                                            to_string(reduced.outcome), ": ", reduced.message)),
                            "\nThe model:\n\n", code_block(files["model.txt"]), "\nIts inputs:\n\n",
                            code_block(show_values(golden.inputs)), "\nThe expected outputs:\n\n",
                            code_block(show_values(golden.outputs)));
  write_case_folder(folder, files, replace);
  return reduced;
}

}  // namespace

absl::StatusOr<Reduced> reduce_failure(const ReduceOptions& options) {
  return guarded([&] { return reduce_and_write(options); });
}

}  // namespace assay
