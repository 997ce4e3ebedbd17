#include "conformance/diagnosis/node_judge.h"

#include "absl/strings/str_format.h"
#include "conformance/diagnosis/diff_text.h"
#include "conformance/diagnosis/error_pattern.h"
#include "conformance/diagnosis/lone_runs.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/value_errors.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr size_t kWorstShown = 5;

Fault describe_fault(const std::string& output, const Value& got, const BoundedOutput& bound,
                     const Judgement& verdict) {
  Fault fault{.output = output, .message = verdict.mismatch->message, .map = verdict.mismatch->map};
  if (!verdict.excess) return fault;
  fault.pattern = describe_pattern(*verdict.excess);
  for (const int64_t i : worst_elements(*verdict.excess, kWorstShown)) {
    fault.worst.push_back({unravel(i, got.tensor().shape()), element<double>(got.tensor(), i),
                           element<double>(bound.exact.tensor(), i), (*verdict.excess)[i]});
  }
  return fault;
}

// Rounding to float16 leaves about 65 dB and to bfloat16 about 47, so 20 and 10 dB have ample room for cancellation.
double usual_noise_limit(ElementType narrowest) {
  if (!is_floating(narrowest) || info(narrowest).bits < 16) return kMostNoise;
  return narrowest == ElementType::kBfloat16 ? 0.3 : 0.1;
}

// A result or a weight that underflows loses more.
double noise_limit(const Value& result, const Feeds& operands, ElementType narrowest) {
  double limit = usual_noise_limit(narrowest);
  const auto allow_for = [&](const Value& value) {
    if (limit < kMostNoise && is_numeric_tensor(value) && is_floating(value.element_type()))
      limit = std::max(limit, 4 * relative_noise(converted(value.tensor(), narrowest), value));
  };
  allow_for(result);
  for (const auto& [name, value] : operands) allow_for(value);
  return std::min(limit, kMostNoise);
}

auto is_in(const Feeds& values) {
  return [&values](const std::string& name) { return values.contains(name); };
}

auto from_either(const Feeds& first, const Feeds& second) {
  return [&](const std::string& name) { return (first.contains(name) ? first : second).at(name); };
}

}  // namespace

NodeJudge::Bounded NodeJudge::bound_node(int position, const Feeds& shown, const Feeds& inputs) const {
  const onnx::NodeProto& node = run_.node(position);
  const auto value_of = from_either(inputs, run_.given());
  Bounded bounded{run_.group_of({position}, is_in(shown))};
  if (bounded.group.size() == 1 && has_bound_rule(*run_.spec(position))) {
    std::vector<BoundedInput> operands;
    std::vector<bool> wanted;
    for (const std::string& name : node.input())
      operands.push_back({name.empty() ? Value() : value_of(name), run_.computed().contains(name)});
    for (const std::string& name : node.output()) wanted.push_back(!name.empty());
    bounded.outputs.assign(node.output().begin(), node.output().end());
    bounded.bounds = assay::bound_node(*run_.spec(position), operands, wanted, settings_);
    for (Reading& reading : bounded.bounds.readings) {
      for (int i = 0; i < node.output_size(); ++i) {
        if (!shown.contains(node.output(i))) reading.outputs[i] = {};
      }
    }
    return bounded;
  }
  std::ranges::copy_if(node.output(), std::back_inserter(bounded.outputs), is_in(shown));
  const Subject part = fed_part(run_.subject(), bounded.group, value_of, bounded.outputs);
  bounded.bounds = bound_model(*part.model, part.load({}), part.feeds, settings_, run_.computed());
  return bounded;
}

Judgement NodeJudge::Bounded::judge(const Feeds& shown) const {
  std::vector<Value> got;
  got.reserve(outputs.size());
  for (const std::string& name : outputs) got.push_back(shown.contains(name) ? shown.at(name) : Value());
  return judge_outputs(got, bounds, {});
}

NodeVerdict NodeJudge::judge_node(int position, const Feeds& shown, const Feeds& inputs) const {
  const Bounded bounded = bound_node(position, shown, inputs);
  const Judgement judgement = bounded.judge(shown);
  if (!judgement.mismatch && !judgement.is_pass()) return {};
  NodeVerdict verdict{bounded.group, judgement.worst_ratio};
  if (!judgement.mismatch) return verdict;
  const std::string& name = bounded.outputs[judgement.output];
  const BoundedOutput& bound = bounded.bounds.readings[judgement.reading].outputs[judgement.output];
  verdict.noise = relative_noise(shown.at(name), bound.exact);
  verdict.fault = describe_fault(name, shown.at(name), bound, judgement);
  return verdict;
}

NodeVerdict NodeJudge::measure_node(int position, const Feeds& shown, ElementType narrowest) const {
  NodeVerdict verdict{run_.group_of({position}, is_in(shown))};
  std::vector<std::string> outputs;
  std::ranges::copy_if(run_.node(position).output(), std::back_inserter(outputs), is_in(shown));
  const Subject part = fed_part(run_.subject(), verdict.group, from_either(shown, run_.given()), outputs);
  const std::vector<Value> ours = value_or_throw(part.load({}).run(part.feeds)).outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& theirs = shown.at(outputs[i]);
    if (is_numeric_tensor(theirs) && is_numeric_tensor(ours[i]) &&
        theirs.tensor().shape() == ours[i].tensor().shape()) {
      const double noise = relative_noise(theirs, ours[i]);
      const double usual = usual_noise_limit(narrowest);
      const double limit = noise > usual ? noise_limit(ours[i], part.feeds, narrowest) : usual;
      verdict.noise = std::max(verdict.noise, noise);
      verdict.local = std::max(verdict.local, noise / limit);
      if (noise > limit && !verdict.fault) {
        verdict.fault = {.output = outputs[i],
                         .message = absl::StrFormat("its signal-to-noise ratio is %.1f dB, below the limit of %.0f dB",
                                                    decibels(noise), decibels(limit))};
      }
    } else if (const std::optional<Mismatch> mismatch = compare(theirs, ours[i], {})) {
      verdict.fault = {.output = outputs[i], .message = mismatch->message};
    }
  }
  return verdict;
}

std::vector<NodeVerdict> NodeJudge::for_each_shown(const std::vector<int>& positions, const Feeds& shown,
                                                   FunctionRef<NodeVerdict(int)> verdict_on) const {
  std::vector<NodeVerdict> verdicts(positions.size());
  parallel_for(std::ssize(positions), 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (run_.spec(positions[i]) == nullptr || std::ranges::none_of(run_.node(positions[i]).output(), is_in(shown)))
        continue;
      // It cannot be judged if an earlier fault has left it inputs that make no sense.
      absl::StatusOr<NodeVerdict> verdict = guarded([&] { return verdict_on(positions[i]); });
      if (absl::IsResourceExhausted(verdict.status())) throw_if_error(verdict.status());
      if (!verdict.ok()) continue;
      verdicts[i] = *std::move(verdict);
      if (!verdicts[i].fault) continue;
      verdicts[i].fault->positions = verdicts[i].group;
      verdicts[i].fault->named = run_.heaviest(verdicts[i].group);
    }
  });
  return verdicts;
}

bool NodeJudge::reads_narrow_result(const std::vector<int>& group, const Feeds& shown, int bits) const {
  return std::ranges::any_of(names_read_from_outside(run_.subject().model->graph(), group), [&](const auto& name) {
    return run_.computed().contains(name) && shown.contains(name) && is_narrow(shown.at(name), bits);
  });
}

std::optional<Feeds> NodeJudge::without_overflows(int position, const Feeds& shown) const {
  std::set<std::string> overflowed;
  run_.group_of({position}, [&](const std::string& name) {
    if (!shown.contains(name)) return false;
    if (!is_narrow(shown.at(name)) || !extremes_of(shown.at(name)).has_infinity) return true;
    overflowed.insert(name);
    return false;
  });
  if (overflowed.empty()) return std::nullopt;
  Feeds finite = shown;
  for (const std::string& name : overflowed) finite.erase(name);
  return finite;
}

bool NodeJudge::read_sound_values(int position, const Feeds& shown, const Feeds& sound) const {
  const auto is_wrong = [&](std::string_view name) { return shown.contains(name) && !sound.contains(name); };
  if (std::ranges::none_of(names_read(run_.node(position)), is_wrong)) return false;
  const Bounded as_group = bound_node(position, sound, shown);
  if (as_group.judge(shown).mismatch) return false;
  // The group's bound is the wider one, and clears nobody unless the wrong values would have broken it.
  const Bounded alone = bound_node(position, shown, shown);
  Feeds from_wrong_values;
  for (size_t i = 0; i < alone.outputs.size(); ++i)
    from_wrong_values[alone.outputs[i]] = rounded(alone.bounds.outputs()[i].exact);
  return as_group.judge(from_wrong_values).mismatch.has_value();
}

std::vector<NodeVerdict> NodeJudge::judge(const std::vector<int>& positions, const Feeds& shown) const {
  std::vector<NodeVerdict> verdicts =
      for_each_shown(positions, shown, [&](int position) { return judge_node(position, shown, shown); });
  Feeds sound = shown;
  std::map<int, Feeds> wider;  // by the most bits of the values that were widened
  for (size_t i = 0; i < positions.size(); ++i) {
    NodeVerdict& verdict = verdicts[i];
    const auto try_again = [&](const Feeds& structure, const Feeds& inputs) {
      const absl::StatusOr<NodeVerdict> again = guarded([&] { return judge_node(positions[i], structure, inputs); });
      if (again.ok() && !again->fault) verdict = *again;
    };
    for (const int bits : {16, 32}) {
      if (!verdict.fault || !reads_narrow_result(verdict.group, shown, bits)) continue;
      if (!wider.contains(bits)) wider[bits] = kept_wider(run_, shown, bits);
      try_again(shown, wider[bits]);
      // An infinity says too little of the wider value behind it, so that value counts as missing.
      if (const auto finite = verdict.fault && bits == 16 ? without_overflows(positions[i], shown) : std::nullopt)
        try_again(*finite, *finite);
    }
    if (!verdict.fault) continue;
    if (guarded([&] { return read_sound_values(positions[i], shown, sound); }).value_or(false)) {
      verdict = {.group = verdict.group, .read_spoilt_value = true};
    } else {
      sound.erase(verdict.fault->output);
    }
  }
  return verdicts;
}

std::vector<NodeVerdict> NodeJudge::measure(const std::vector<int>& positions, const Feeds& shown,
                                            ElementType narrowest) const {
  return for_each_shown(positions, shown, [&](int position) { return measure_node(position, shown, narrowest); });
}

}  // namespace assay
