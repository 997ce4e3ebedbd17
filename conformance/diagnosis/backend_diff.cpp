#include "conformance/diagnosis/backend_diff.h"

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/diff_record.h"
#include "conformance/diagnosis/fault_groups.h"
#include "conformance/diagnosis/lone_runs.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/probe.h"
#include "conformance/diagnosis/search.h"
#include "conformance/results/results.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"

namespace assay {
namespace {

// Each costs a bisection, and one faulty fusion usually strikes at every place where it applies.
constexpr int kMostHiddenFaults = 3;
constexpr int kMostTrials = 24;

// The backend's runs have their own limit, so ours is set around each piece of our own work.
template <class F>
auto in_time(const Worker& worker, const F& work) {
  const TimeLimit limit = reference_limit(worker.options());
  return work();
}

Feeds foreign_values(const Subject& subject, const std::vector<std::string>& names, Worker& worker) {
  std::vector<ValueInfo> all = subject.outline.outputs;
  std::vector<ValueInfo> exposed;
  const auto& declared = subject.model->graph().value_info();
  for (const std::string& name : names) {
    if (std::ranges::count(all, name, &ValueInfo::name) > 0) continue;
    const auto known = std::ranges::find(declared, name, &onnx::ValueInfoProto::name);
    exposed.push_back({name, known == declared.end() ? ValueType() : type_from_proto(known->type())});
  }
  all.insert(all.end(), exposed.begin(), exposed.end());
  const Reply reply = run_exposing(subject, exposed, {}, worker);
  Feeds values;
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    if (is_shown_as(reply.outputs[i], {})) values[all[i].name] = reply.outputs[i];
  }
  return values;
}

// Of one data set.
class BackendDiff {
 public:
  // `handed` is the subject as the backend gets it, and `plain` its reply on that.
  BackendDiff(const BatchedRun& run, const Subject& handed, const std::vector<Feeds>& earlier, Reply plain,
              Worker& worker, const BoundSettings& settings)
      : run_(run),
        handed_(handed),
        earlier_(earlier),
        plain_(std::move(plain)),
        worker_(worker),
        judge_(run, settings),
        probe_(run, handed, earlier, worker),
        record_(run) {}

  Diff diagnose() {
    const bool runs = plain_.outcome == Outcome::kPass;
    if (!runs) record_.add_fault(find_failing_group(run_, handed_, earlier_, plain_, worker_), {});
    if (runs || plain_.outcome != Outcome::kTimeout) run_.for_each_batch([&](const Batch& batch) { judge(batch); });
    if (!record_.has_faults()) judge_whole_model();
    in_time(worker_, [&] { record_.look_at_precision(plain_.outputs); });
    if (!earlier_.empty()) record_.add_note("The backend's result depends on the data sets that it ran before");
    const Greeting& backend = worker_.greeting();
    Diff diff = record_.finish(text(backend.name, " ", backend.version, options_note(worker_.options().settings)));
    if (runs && diff.missing_values > 0) {
      diff.notes.push_back(text("The backend cannot show ", diff.missing_values,
                                " of the values, so the nodes around those are judged in groups"));
    }
    return diff;
  }

 private:
  std::vector<std::string> values_to_judge(const std::vector<int>& positions,
                                           const std::set<std::string>& hidden = {}) const {
    return run_.values_to_judge(
        positions, [&](const std::string& name) { return probe_.can_show(name) && !hidden.contains(name); });
  }

  void judge(const Batch& batch) {
    const std::vector<std::string> names = values_to_judge(batch.positions);
    const bool runs = plain_.outcome == Outcome::kPass;
    // Exposing values may switch off the optimization that failed.
    const Feeds shown = runs ? probe_.show_most(names) : probe_.try_to_show(names).value_or(Feeds());
    std::vector<NodeVerdict> verdicts = in_time(worker_, [&] { return judge_.judge(batch.positions, shown); });
    for (NodeVerdict& verdict : verdicts) {
      if (verdict.fault && earlier_.empty()) add_accomplices(verdict, judge_, handed_, shown, worker_);
    }
    record_.add(batch, shown, std::move(verdicts));
    if (runs && !shown.empty()) find_hidden_faults(batch, outputs_in(shown));
  }

  std::vector<Value> outputs_in(const Feeds& shown) const {
    std::vector<Value> outputs;
    outputs.reserve(handed_.outline.outputs.size());
    for (const ValueInfo& output : handed_.outline.outputs) outputs.push_back(shown.at(output.name));
    return outputs;
  }

  // Null if they do not fit in memory.
  const ModelBounds* bounds() {
    if (!bounds_) {
      const TimeLimit limit = reference_limit(worker_.options());
      const Subject& ours = run_.runnable();
      bounds_ = guarded([&] { return bound_model(*ours.model, run_.model(), ours.feeds, judge_.settings()); });
      check_time();
      if (!absl::IsResourceExhausted(bounds_->status())) throw_if_error(bounds_->status());
      if (!bounds_->ok()) record_.add_note(text("The model as a whole is not judged: ", bounds_->status().message()));
    }
    return bounds_->ok() ? &**bounds_ : nullptr;
  }

  // Finds the faults that exposing the batch's values switches off. `exposed` are the model's outputs in that run.
  void find_hidden_faults(const Batch& batch, const std::vector<Value>& exposed) {
    std::optional<ModelBounds> around;
    // Exposure changes how a backend rounds, so the outputs may differ by as much as rounding moves them.
    const auto differ = [&](const std::vector<Value>& outputs) {
      if (!compare_outputs(outputs, exposed, {}, kEqual)) return false;
      if (bounds() == nullptr) return compare_outputs(outputs, exposed, {}, {.rtol = 1e-2, .atol = 1e-3}).has_value();
      if (!around) around = centred_on(exposed, *bounds());
      return judge_outputs(outputs, *around, {}).mismatch.has_value();
    };
    if (searches_left_ == 0 || !differ(plain_.outputs)) return;

    std::vector<std::string> suspects = run_.outputs_of(batch.positions);
    const std::vector<std::string> all = values_to_judge(batch.positions);
    std::erase_if(suspects, [&](const std::string& name) {
      const BatchedRun::ValueFacts& facts = *run_.facts(name);
      return facts.is_output || !probe_.can_show(name) || run_.foreign().contains(facts.producer);
    });
    const auto shows_fault = [&](const std::vector<std::string>& names) {
      const std::set<std::string> hidden(names.begin(), names.end());
      std::vector<std::string> rest = all;
      std::erase_if(rest, [&](const std::string& name) { return hidden.contains(name); });
      const std::optional<Feeds> shown = probe_.try_to_show(rest);
      return shown && differ(outputs_in(*shown));
    };
    for (; searches_left_ > 0 && !suspects.empty() && shows_fault(suspects); --searches_left_) {
      const std::vector<std::string> found = smallest_part<std::string>(suspects, kMostTrials, shows_fault);
      const std::set<std::string> hidden(found.begin(), found.end());
      std::erase_if(suspects, [&](const std::string& name) { return hidden.contains(name); });
      judge_around(hidden, batch.positions);
    }
  }

  void judge_around(const std::set<std::string>& hidden, const std::vector<int>& batch) {
    std::set<int> readers;
    for (std::vector<std::string> open(hidden.begin(), hidden.end()); !open.empty();) {
      const std::vector<int>& direct = run_.facts(open.back())->readers;
      open.pop_back();
      for (const int reader : direct) {
        if (!readers.insert(reader).second) continue;
        std::ranges::copy_if(run_.outputs_of({reader}), std::back_inserter(open),
                             [&](const std::string& name) { return !probe_.can_show(name); });
      }
    }
    std::set<int> exposed = readers;
    exposed.insert(batch.begin(), batch.end());
    const Feeds shown = probe_.try_to_show(values_to_judge(run_.in_order(exposed), hidden)).value_or(Feeds());
    // If the group's own output is sound, it only rounded differently, and a later step made much of that.
    for (NodeVerdict& verdict : judge_.judge(run_.in_order(readers), shown)) {
      // A group that holds a node already found faulty says nothing new.
      const auto is_blamed = [&](int position) { return record_.is_blamed(position); };
      if (!verdict.fault || std::ranges::any_of(verdict.group, is_blamed)) continue;
      verdict.fault->only_when_hidden = true;
      record_.add_fault(*std::move(verdict.fault), shown);
    }
  }

  // Errors that are each within a node's worst case may still be too large for the model, which `assay test` fails.
  void judge_whole_model() {
    if (run_.order().empty() || !run_.foreign().empty()) return;
    if (!compare_outputs(plain_.outputs, run_.outputs(), {}, {.rtol = 0, .atol = 0, .signed_zeros = true})) return;
    if (bounds() == nullptr) return;
    const Judgement whole = judge_outputs(plain_.outputs, *bounds(), handed_.outline.outputs);
    if (!whole.mismatch) return;
    std::pair<double, int> worst = {0, run_.order().back()};
    run_.for_each_batch([&](const Batch& batch) {
      const Feeds shown = probe_.show_most(values_to_judge(batch.positions));
      for (const int position : batch.positions) {
        const double measured = inaccuracy(run_, position, shown, judge_.settings());
        if (measured > worst.first) worst = {measured, position};
      }
    });
    record_.add_fault(
        {.positions = {worst.second},
         .named = worst.second,
         .output = handed_.outline.outputs[whole.output].name,
         .message = text("it is the least accurate node, and the model fails its bound: ", whole.mismatch->message),
         .map = whole.mismatch->map},
        {});
  }

  const BatchedRun& run_;
  const Subject& handed_;
  const std::vector<Feeds>& earlier_;
  Reply plain_;
  Worker& worker_;
  NodeJudge judge_;
  Probe probe_;
  DiffRecord record_;
  std::optional<absl::StatusOr<ModelBounds>> bounds_;
  int searches_left_ = kMostHiddenFaults;
};

bool is_same_reply(const Reply& a, const Reply& b) {
  return a.outcome == b.outcome && !compare_outputs(a.outputs, b.outputs, {}, kEqual);
}

}  // namespace

Diff diff_each_set(const std::vector<NamedFeeds>& sets, FunctionRef<Diff(size_t)> diff_of) {
  const auto weight = [](const Diff& diff) {
    return std::tuple(!diff.faults.empty(), diff.damage ? diff.damage->error : 0, diff.is_clean(),
                      diff.is_lossy ? diff.output_noise : std::nullopt);
  };
  std::optional<Diff> chosen;
  for (size_t i = 0; i < sets.size() && (!chosen || chosen->faults.empty()); ++i) {
    Diff diff = diff_of(i);
    diff.data_set = sets[i].name;
    if (!chosen || weight(diff) > weight(*chosen)) chosen = std::move(diff);
  }
  if (sets.size() > 1 && chosen->faults.empty())
    chosen->notes.push_back(text("All ", sets.size(), " data sets were judged, and no node is faulty on any"));
  return *std::move(chosen);
}

Diff diff_on_backend(const Subject& subject, const std::vector<NamedFeeds>& sets, Worker& worker,
                     const BoundSettings& settings) {
  const TimeLimit interruptible(0, worker.options().interrupted);
  Subject ours = subject;
  Subject handed = staged(subject);
  std::vector<Reply> in_turn;
  if (sets.size() > 1) {
    PreparedModel model(worker, *handed.model, file_for_backend(handed), std::ssize(sets));
    for (size_t i = 0; i < sets.size() && (i == 0 || in_turn.back().outcome == Outcome::kPass); ++i)
      in_turn.push_back(model.run(sets[i].feeds));
  }
  return diff_each_set(sets, [&](size_t set) {
    ours.feeds = handed.feeds = sets[set].feeds;
    const BatchedRun run = in_time(worker, [&] {
      return BatchedRun(ours, [&](const auto& names) { return foreign_values(handed, names, worker); });
    });
    Reply plain = run_exposing(handed, {}, {}, worker);
    std::vector<Feeds> earlier;
    if (set < in_turn.size() && !is_same_reply(plain, in_turn[set])) {
      for (size_t i = 0; i < set; ++i) earlier.push_back(sets[i].feeds);
      if (set > 0) plain = run_exposing(handed, {}, earlier, worker);
    }
    return BackendDiff(run, handed, earlier, std::move(plain), worker, settings).diagnose();
  });
}

}  // namespace assay
