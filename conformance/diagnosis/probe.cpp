#include "conformance/diagnosis/probe.h"

#include "conformance/backends/reference_limit.h"
#include "conformance/diagnosis/model_edits.h"
#include "interpreter/formats/type_proto.h"

namespace assay {
namespace {

// Each costs a bisection, and one faulty fusion usually strikes at every place where it applies.
constexpr size_t kMostHiddenFaults = 3;
constexpr size_t kMostTriedSingly = 12;

// The least n in (low, high] for which `holds`, which does for `high`.
size_t bisect(size_t low, size_t high, FunctionRef<bool(size_t)> holds) {
  while (high - low > 1) {
    const size_t middle = (low + high) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace

Probe::Probe(const Subject& subject, const NodeJudge& judge, Worker& worker)
    : original_(subject.model), subject_(editable_copy(subject)), judge_(judge), worker_(worker) {
  for (const std::string& name : judge.computed_names()) {
    const bool is_output = std::ranges::count(subject.outline.outputs, name, &ValueInfo::name) > 0;
    if (!is_output && judge.reference().at(name).element_type() != ElementType::kUndefined) candidates_.push_back(name);
  }
}

Feeds Probe::run(const std::vector<std::string>& exposed) {
  auto& outputs = *subject_.model->mutable_graph()->mutable_output();
  outputs.erase(outputs.begin() + std::ssize(subject_.outline.outputs), outputs.end());
  for (const std::string& name : exposed) {
    ValueType type = type_of(judge_.reference().at(name));
    type.shape.reset();
    outputs.Add()->set_name(name);
    type_to_proto(type, *outputs.rbegin()->mutable_type());
  }
  Reply reply = worker_.run(make_request(*subject_.model, {}, subject_.feeds));
  require(reply.outcome == Outcome::kPass, worker_.greeting().name, " did not run the model",
          exposed.empty() ? "" : " with its values exposed", " (", to_string(reply.outcome), ": ", reply.message,
          "); `assay reduce` finds the node");
  require(std::ssize(reply.outputs) == outputs.size(), worker_.greeting().name, " gave ", reply.outputs.size(),
          " outputs, not ", outputs.size());
  Feeds shown;
  for (int i = 0; i < outputs.size(); ++i) shown[outputs[i].name()] = std::move(reply.outputs[i]);
  return shown;
}

std::vector<std::string> Probe::all_but(const std::vector<std::string>& hidden) const {
  const std::set<std::string_view> lookup(hidden.begin(), hidden.end());
  std::vector<std::string> exposed;
  std::ranges::copy_if(candidates_, std::back_inserter(exposed),
                       [&](const std::string& name) { return !lookup.contains(name); });
  return exposed;
}

std::vector<Value> Probe::outputs_in(const Feeds& shown) const {
  std::vector<Value> outputs;
  for (const ValueInfo& output : subject_.outline.outputs) outputs.push_back(shown.at(output.name));
  return outputs;
}

const ModelBounds& Probe::bounds() {
  const TimeLimit limit = reference_limit(worker_.options());
  if (!bounds_) bounds_ = bound_model(*original_, judge_.model(), subject_.feeds, judge_.settings());
  return *bounds_;
}

Judgement Probe::judge_plain_run() { return judge_outputs(outputs_in(run({})), bounds(), subject_.outline.outputs); }

std::vector<Fault> Probe::find_hidden_faults(const Feeds& probed) {
  const std::vector<Value> before = outputs_in(probed);
  std::optional<ModelBounds> around_before;
  // Exposure changes how a backend rounds, so the outputs may differ by as much as rounding moves them.
  const auto shows_fault = [&](const std::vector<std::string>& hidden) {
    const std::vector<Value> outputs = outputs_in(run(all_but(hidden)));
    if (!compare_outputs(outputs, before, {}, kEqual)) return false;
    if (!around_before) around_before = centred_on(before, bounds());
    return judge_outputs(outputs, *around_before, {}).mismatch.has_value();
  };

  std::vector<Fault> faults;
  std::vector<std::string> suspects = candidates_;
  for (size_t round = 0; round < kMostHiddenFaults && !suspects.empty() && shows_fault(suspects); ++round) {
    const auto range = [&](size_t from, size_t to) {
      return std::vector(suspects.begin() + from, suspects.begin() + to);
    };
    const size_t end = bisect(0, suspects.size(), [&](size_t n) { return shows_fault(range(0, n)); });
    std::vector<std::string> hidden =
        range(end - bisect(0, end, [&](size_t n) { return shows_fault(range(end - n, end)); }), end);
    for (size_t i = hidden.size() - 1; hidden.size() <= kMostTriedSingly && i-- > 1;) {
      std::vector<std::string> fewer = hidden;
      fewer.erase(fewer.begin() + i);
      if (shows_fault(fewer)) hidden = fewer;
    }
    std::erase_if(suspects, [&](const std::string& name) { return std::ranges::count(hidden, name) > 0; });

    // If the group's own output is sound, it only rounded differently, and a later step made much of that.
    for (Fault& fault : judge_.judge(run(all_but(hidden))).faults) {
      if (fault.positions.size() == 1) continue;
      fault.only_when_hidden = true;
      faults.push_back(std::move(fault));
    }
  }
  return faults;
}

}  // namespace assay
