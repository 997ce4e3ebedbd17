#include "conformance/diagnosis/backend_diff.h"

#include "conformance/backends/launch.h"
#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/diff_record.h"
#include "conformance/diagnosis/fault_groups.h"
#include "conformance/diagnosis/lone_runs.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/probe.h"
#include "conformance/diagnosis/search.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "conformance/diagnosis/value_errors.h"
#include "conformance/diagnosis/whole_model.h"
#include "conformance/results/results.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Each costs a bisection, and one faulty fusion usually strikes at every place where it applies.
constexpr int kMostHiddenFaults = 3;
constexpr int kMostTrials = 24;
// A runtime's time grows with the nodes times the outputs, and with the weights times the batches. So a model with
// more nodes or batches than this is cut into parts.
constexpr int64_t kMostBatchesOfWholeModel = 2;
constexpr size_t kMostNodesExposedTogether = 8192;
constexpr size_t kNodesInPart = 2048;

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
  Reply reply = run_exposing(subject, exposed, {}, worker);
  if (reply.outcome != Outcome::kPass && !exposed.empty()) reply = run_exposing(subject, {}, {}, worker);
  if (reply.outcome != Outcome::kPass && !names.empty()) {
    // The backend may fail at a later node, which is then still to be named.
    std::set<int> before;
    all.clear();
    for (const std::string& name : names) {
      const std::vector<int> positions = nodes_behind(subject, name);
      before.insert(positions.begin(), positions.end());
      all.push_back({name});
    }
    reply = run_exposing(extract_nodes(subject, {before.begin(), before.end()}, subject.feeds, names), {}, {}, worker);
    require(reply.outcome == Outcome::kPass, subject.name, ": assay has no kernel for the node that gives '", names[0],
            "', and ", worker.greeting().name, " did not run it either (", to_string(reply.outcome), ": ",
            reply.message, ")");
  }
  Feeds values;
  for (size_t i = 0; i < reply.outputs.size(); ++i) {
    if (is_shown_as(reply.outputs[i], {})) values[all[i].name] = reply.outputs[i];
  }
  return values;
}

// Those that are all zeros in the backend, and not in the reference.
std::vector<std::string> unfilled_values(const Batch& batch, const Feeds& shown) {
  const auto is_blank = [](const Value& value) {
    if (!is_numeric_tensor(value) || value.tensor().size() == 0 || element<double>(value.tensor()) != 0) return false;
    const Extremes extremes = extremes_of(value);
    return extremes.is_finite() && extremes.largest == 0;
  };
  std::vector<std::string> names;
  for (const auto& [name, ours] : batch.values) {
    if (shown.contains(name) && is_blank(shown.at(name)) && !is_blank(ours)) names.push_back(name);
  }
  return names;
}

// Of one data set.
class BackendDiff {
 public:
  // `handed` is the subject as the backend gets it, and `plain` its reply on that.
  BackendDiff(const BatchedRun& run, const Subject& handed, const std::vector<Feeds>& earlier, Reply plain,
              WholeModel& whole, Worker& worker, const BoundSettings& settings)
      : run_(run),
        handed_(handed),
        earlier_(earlier),
        plain_(std::move(plain)),
        whole_(whole),
        worker_(worker),
        judge_(run, settings),
        probe_(run, handed, earlier, worker),
        record_(std::in_place, run) {}

  Diff diagnose() {
    const bool runs = plain_.outcome == Outcome::kPass;
    const bool is_exact =
        runs && !compare_outputs(plain_.outputs, run_.outputs(), {}, {.rtol = 0, .atol = 0, .signed_zeros = true});
    if (!runs || is_exact) whole_.stop_early_bounds();
    if (!runs) record_->add_fault(find_failing_group(run_, handed_, earlier_, plain_, worker_), {});
    if (plain_.outcome != Outcome::kTimeout && !(runs && judge_in_parts()))
      run_.for_each_batch([&](const Batch& batch) { judge(batch); });
    if (runs) judge_given_outputs();
    if (!record_->has_faults() && !is_exact) judge_whole_model();
    whole_.stop_early_bounds();
    in_time(worker_, [&] { record_->look_at_precision(plain_.outputs); });
    if (!earlier_.empty()) record_->add_note("The backend's result depends on the data sets that it ran before");
    if (!whole_.obstacle().empty()) record_->add_note(text("The model as a whole is not judged: ", whole_.obstacle()));
    if (has_unexplained_change_ && !run_.foreign().empty() && !record_->has_faults()) {
      record_->add_note(
          "The outputs change when the backend is asked for intermediate values. A node that is not judged may be "
          "wrong when it is fused");
    }
    const Greeting& backend = worker_.greeting();
    Diff diff = record_->finish(text(backend.name, " ", backend.version, options_note(worker_.options().settings)));
    if (runs && diff.missing_values > 0) {
      diff.notes.push_back(text("The backend does not return ", diff.missing_values,
                                " of the intermediate values, so the nodes around them are judged in groups"));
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
    Feeds shown = runs ? probe_.show_most(names) : probe_.try_to_show(names).value_or(Feeds());
    // A backend may return a buffer that it never filled for a value that it has fused away. Had it really computed
    // those zeros, its outputs would be wrong.
    const std::vector<std::string> unfilled = unfilled_values(batch, shown);
    const auto is_output = [&](const std::string& name) { return run_.facts(name)->is_output; };
    if (!unfilled.empty() && std::ranges::none_of(unfilled, is_output) && !whole_.judge(outputs_in(shown)).mismatch) {
      probe_.count_as_missing(unfilled);
      shown = probe_.try_to_show(values_to_judge(batch.positions)).value_or(Feeds());
    }
    // Judging takes as much memory as they do, and can reuse it.
    whole_.wait_for_early_bounds();
    judge_nodes(batch, shown);
    if (runs && !shown.empty()) find_hidden_faults(batch, outputs_in(shown));
  }

  void judge_nodes(const Batch& batch, const Feeds& shown) {
    std::vector<NodeVerdict> verdicts = in_time(worker_, [&] { return judge_.judge(batch.positions, shown); });
    for (NodeVerdict& verdict : verdicts) {
      if (verdict.fault && earlier_.empty()) add_accomplices(verdict, judge_, handed_, shown, worker_);
    }
    record_->add(batch, shown, std::move(verdicts));
  }

  // Runs a large model as a series of small ones, each on the backend's values from those before it. False, with
  // nothing recorded, unless the backend shows every value, and ends with the outputs that it gives for the whole.
  bool judge_in_parts() {
    const bool is_large = run_.order().size() > kMostNodesExposedTogether ||
                          run_.total_bytes() > kMostBatchesOfWholeModel * run_.batch_bytes();
    if (!is_large || !earlier_.empty() || !run_.foreign().empty()) return false;
    Feeds carried;
    bool works = true;
    run_.for_each_batch([&](const Batch& batch) {
      for (size_t start = 0; works && start < batch.positions.size(); start += kNodesInPart) {
        Batch part;
        part.positions.assign(batch.positions.begin() + start,
                              batch.positions.begin() + std::min(start + kNodesInPart, batch.positions.size()));
        for (const std::string& name : run_.outputs_of(part.positions)) part.values[name] = batch.values.at(name);
        works = judge_part(part, carried);
      }
    });
    // An output that no node computes is the same in both.
    for (size_t i = 0; i < plain_.outputs.size(); ++i)
      carried.emplace(handed_.outline.outputs[i].name, plain_.outputs[i]);
    if (works && !whole_.differ(plain_.outputs, outputs_in(carried))) return true;
    record_.emplace(run_);
    return false;
  }

  // `carried` holds the backend's values that later nodes read, and its outputs.
  bool judge_part(const Batch& part, Feeds& carried) {
    const std::vector<std::string> outputs = run_.outputs_of(part.positions);
    if (!std::ranges::all_of(outputs, [&](const std::string& name) { return probe_.can_show(name); })) return false;
    Feeds inputs;
    for (const std::string& name : names_read_from_outside(handed_.model->graph(), part.positions))
      inputs[name] = (carried.contains(name) ? std::as_const(carried) : run_.given()).at(name);
    std::optional<Feeds> shown = show_part(run_, handed_, part.positions, inputs, outputs, worker_);
    if (!shown || !unfilled_values(part, *shown).empty()) return false;
    shown->merge(inputs);
    // They are needed next, and a language model's last node takes the most memory, there as here.
    if (part.positions.back() == run_.order().back()) whole_.wait_for_early_bounds();
    judge_nodes(part, *shown);
    carried.merge(*shown);
    std::erase_if(carried, [&](const auto& value) {
      const BatchedRun::ValueFacts* facts = run_.facts(value.first);
      if (facts == nullptr) return true;
      return !facts->is_output &&
             (facts->readers.empty() || run_.rank(facts->readers.back()) <= run_.rank(part.positions.back()));
    });
    return true;
  }

  // Those that are inputs or weights.
  void judge_given_outputs() {
    for (size_t i = 0; i < plain_.outputs.size(); ++i) {
      const std::string& name = handed_.outline.outputs[i].name;
      if (run_.facts(name) != nullptr) continue;
      if (std::optional<Mismatch> mismatch = compare(plain_.outputs[i], run_.outputs()[i], kEqual))
        record_->add_unplaced_fault(name, *std::move(mismatch));
    }
  }

  std::vector<Value> outputs_in(const Feeds& shown) const {
    std::vector<Value> outputs;
    outputs.reserve(handed_.outline.outputs.size());
    for (const ValueInfo& output : handed_.outline.outputs) outputs.push_back(shown.at(output.name));
    return outputs;
  }

  // Finds the faults that exposing the batch's values switches off. `exposed` are the model's outputs in that run.
  void find_hidden_faults(const Batch& batch, const std::vector<Value>& exposed) {
    if (searches_left_ == 0 || !whole_.differ(plain_.outputs, exposed)) return;
    has_unexplained_change_ = true;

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
      return shown && whole_.differ(outputs_in(*shown), exposed);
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
      const auto is_blamed = [&](int position) { return record_->is_blamed(position); };
      if (!verdict.fault || std::ranges::any_of(verdict.group, is_blamed)) continue;
      verdict.fault->only_when_hidden = true;
      record_->add_fault(*std::move(verdict.fault), shown);
    }
  }

  // Errors that are each within a node's worst case may still be too large for the model, which `assay test` fails.
  void judge_whole_model() {
    if (!run_.foreign().empty()) return;
    const Judgement whole = whole_.judge(plain_.outputs);
    if (!whole.mismatch) return;
    const std::string& output = handed_.outline.outputs[whole.output].name;
    const std::vector<int> behind = nodes_behind(handed_, output);
    const std::set<int> suspects(behind.begin(), behind.end());
    std::pair<double, int> worst = {0, 0};
    run_.for_each_batch([&](const Batch& batch) {
      const Feeds shown = probe_.show_most(values_to_judge(batch.positions));
      // The values of a run whose outputs are right say nothing about one whose outputs were wrong.
      if (shown.empty() || !whole_.judge(outputs_in(shown)).mismatch) return;
      for (const int position : batch.positions) {
        const double measured = suspects.contains(position) ? inaccuracy(run_, position, shown, judge_.settings()) : 0;
        if (measured > worst.first) worst = {measured, position};
      }
    });
    if (worst.first == 0) return record_->add_unplaced_fault(output, *whole.mismatch);
    record_->add_fault({.positions = {worst.second},
                        .named = worst.second,
                        .output = output,
                        .message = text("every node is within its own bound, but this is the least accurate one, and "
                                        "output '",
                                        output, "' exceeds the model's bound: ", whole.mismatch->message),
                        .map = whole.mismatch->map},
                       {});
  }

  const BatchedRun& run_;
  const Subject& handed_;
  const std::vector<Feeds>& earlier_;
  Reply plain_;
  WholeModel& whole_;
  Worker& worker_;
  NodeJudge judge_;
  Probe probe_;
  std::optional<DiffRecord> record_;  // always there, but it may be begun anew
  bool has_unexplained_change_ = false;
  int searches_left_ = kMostHiddenFaults;
};

bool is_same_reply(const Reply& a, const Reply& b) {
  return a.outcome == b.outcome && !compare_outputs(a.outputs, b.outputs, {}, kEqual);
}

}  // namespace

Diff diff_each_set(const std::vector<NamedFeeds>& sets, FunctionRef<Diff(size_t)> diff_of) {
  const auto weight = [](const Diff& diff) {
    return std::tuple(diff.has_faults(), diff.damage ? diff.damage->error : 0, diff.is_clean(),
                      diff.is_lossy ? diff.output_noise : std::nullopt);
  };
  std::optional<Diff> chosen;
  for (size_t i = 0; i < sets.size() && !(chosen && chosen->has_faults()); ++i) {
    Diff diff = diff_of(i);
    diff.data_set = sets[i].name;
    if (!chosen || weight(diff) > weight(*chosen)) chosen = std::move(diff);
  }
  if (sets.size() > 1 && !chosen->has_faults())
    chosen->notes.push_back(text("All ", sets.size(), " data sets were judged, and no node is faulty on any"));
  return *std::move(chosen);
}

Diff diff_on_backend(const Subject& subject, const std::vector<NamedFeeds>& sets, Worker& worker,
                     const BoundSettings& settings) {
  const TimeLimit interruptible(0, worker.options().interrupted);
  Subject ours = subject;
  // A command of the user's own may not know external data.
  const bool reads_external_data = !runs_command(worker.options()) && !worker.options().backend.starts_with("worker:");
  Subject handed = reads_external_data ? staged_without_weights(subject) : staged(subject);
  std::vector<Feeds> feeds;
  feeds.reserve(sets.size());
  for (const NamedFeeds& set : sets) feeds.push_back(set.feeds);
  const std::vector<Reply> in_turn = sets.size() > 1 ? run_in_turn(handed, feeds, worker) : std::vector<Reply>();
  return diff_each_set(sets, [&](size_t set) {
    ours.feeds = handed.feeds = sets[set].feeds;
    const BatchedRun run = in_time(worker, [&] {
      return BatchedRun(ours, [&](const auto& names) { return foreign_values(handed, names, worker); });
    });
    WholeModel whole(run, settings, worker.options());
    // Exposing values edits the model that is handed over, which another thread must not be reading.
    if (handed.model.get() != ours.model.get()) whole.start_early_bounds();
    Reply plain = run_exposing(handed, {}, {}, worker);
    std::vector<Feeds> earlier;
    const bool differs = set < in_turn.size() && !is_same_reply(plain, in_turn[set]);
    // Of two different answers to the first set, one may be wrong.
    const auto is_wrong = [&](const Reply& reply) {
      return reply.outcome != Outcome::kPass || (run.foreign().empty() && whole.judge(reply.outputs).mismatch);
    };
    if (differs && (set > 0 || is_wrong(in_turn[set]))) {
      earlier.assign(feeds.begin(), feeds.begin() + set);
      plain = in_turn[set];
    }
    return BackendDiff(run, handed, earlier, std::move(plain), whole, worker, settings).diagnose();
  });
}

}  // namespace assay
