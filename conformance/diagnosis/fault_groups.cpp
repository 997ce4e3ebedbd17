#include "conformance/diagnosis/fault_groups.h"

#include <onnx/defs/parser.h>

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/probe.h"
#include "conformance/diagnosis/search.h"
#include "interpreter/common/status.h"
#include "interpreter/loading/node_order.h"
#include "manifests/audit/causes.h"

namespace assay {
namespace {

constexpr int kMostGroupTrials = 160;
constexpr size_t kMostOperatorsTried = 16;
// How many steps from a faulty node its accomplices are looked for.
constexpr int kFarthestAccomplice = 5;

bool is_same_failure(const Reply& a, const Reply& b) {
  return a.outcome == b.outcome && message_shape(a.message) == message_shape(b.message);
}

bool fails_on_identity(const Reply& failure, Worker& worker) {
  Subject trivial{.model = std::make_shared<onnx::ModelProto>()};
  onnx::OnnxParser::Parse(*trivial.model, R"(<ir_version: 7, opset_import: ["": 13]>
                                    g (float[1,1] x) => (float[1,1] y) { y = Identity(x) })");
  trivial.feeds = {{"x", Tensor::zeros(ElementType::kFloat32, {1, 1})}};
  return is_same_failure(run_exposing(staged(trivial), {}, {}, worker), failure);
}

Reply run_part(const BatchedRun& run, const Subject& subject, const std::vector<int>& positions,
               const std::vector<Feeds>& earlier, Worker& worker) {
  const std::vector<std::string> read = names_read_from_outside(subject.model->graph(), positions);
  Subject part = extract_nodes(subject, positions, run.values(read));
  declare_as_in(run, part, !earlier.empty());
  RunOptions options;
  for (const auto& [name, value] : part.feeds) options.outputs.push_back(name);
  std::vector<Feeds> before;
  for (const Feeds& feeds : earlier) {
    const std::vector<Value> values = value_or_throw(run.model().run(feeds, options)).outputs;
    before.emplace_back();
    for (size_t i = 0; i < options.outputs.size(); ++i) before.back()[options.outputs[i]] = values[i];
  }
  return run_exposing(part, {}, before, worker);
}

void add_neighbours(const BatchedRun& run, std::set<int>& group) {
  for (const int position : std::set(group)) {
    for (const std::string_view name : names_read(run.node(position))) {
      if (run.facts(name) != nullptr) group.insert(run.facts(name)->producer);
    }
    for (const std::string& name : run.outputs_of({position}))
      group.insert(run.facts(name)->readers.begin(), run.facts(name)->readers.end());
  }
}

}  // namespace

Fault find_failing_group(const BatchedRun& run, const Subject& subject, const std::vector<Feeds>& earlier,
                         const Reply& failure, Worker& worker) {
  Reply last = failure;
  const auto fails = [&](const std::vector<int>& positions) {
    const absl::StatusOr<Reply> reply = guarded([&] { return run_part(run, subject, positions, earlier, worker); });
    require(!worker.options().is_interrupted(), "the run was interrupted");
    if (!reply.ok() || !is_same_failure(*reply, failure)) return false;
    last = *reply;
    return true;
  };
  // A young backend may lack Identity, and say so in the same words as for any other operator.
  const auto runs_some_operator = [&] {
    std::set<std::string_view> tried;
    return failure.outcome != Outcome::kTimeout && std::ranges::any_of(run.order(), [&](int position) {
             if (tried.size() == kMostOperatorsTried || !tried.insert(run.node(position).op_type()).second)
               return false;
             const absl::StatusOr<Reply> reply =
                 guarded([&] { return run_part(run, subject, {position}, {}, worker); });
             return reply.ok() && reply->outcome == Outcome::kPass;
           });
  };
  require(!run.order().empty() && (!fails_on_identity(failure, worker) || runs_some_operator()), worker.greeting().name,
          " did not run the model (", to_string(failure.outcome), ": ", failure.message,
          "), and fails in the same way on a model of one Identity node");
  // Each trial that hangs takes the whole timeout.
  const std::vector<int> group =
      smallest_part<int>(run.order(), failure.outcome == Outcome::kTimeout ? 0 : kMostGroupTrials, fails);
  return {.positions = group,
          .named = run.heaviest(group),
          .outcome = failure.outcome,
          .message = text(to_string(failure.outcome), ": ", last.message)};
}

void add_accomplices(NodeVerdict& verdict, const NodeJudge& judge, const Subject& subject, const Feeds& shown,
                     Worker& worker) {
  const BatchedRun& run = judge.run();
  Fault& fault = *verdict.fault;
  const int last = fault.positions.back();
  const auto with_faulty_nodes = [&](const std::vector<int>& others) {
    std::set<int> group(others.begin(), others.end());
    group.insert(fault.positions.begin(), fault.positions.end());
    return run.in_order(group);
  };
  const auto is_wrong = [&](const std::vector<int>& positions) {
    std::vector<std::string> read = names_read_from_outside(subject.model->graph(), positions);
    Feeds values;
    std::erase_if(read, [&](const std::string& name) {
      return shown.contains(name) && values.emplace(name, shown.at(name)).second;
    });
    values.merge(run.values(read));
    std::vector<std::string> outputs = run.outputs_of(positions);
    std::erase_if(outputs, [&](const std::string& name) { return !shown.contains(name); });
    std::optional<Feeds> results = show_part(run, subject, positions, values, outputs, worker);
    if (!results) return false;
    results->merge(values);
    return judge.judge({last}, *results).front().fault.has_value();
  };
  const auto shows_fault = [&](const std::vector<int>& others) {
    return guarded([&] { return is_wrong(with_faulty_nodes(others)); }).value_or(false);
  };

  if (fault.positions.size() == run.order().size() || shows_fault({})) return;
  std::set<int> near(fault.positions.begin(), fault.positions.end());
  for (int distance = 0; distance < kFarthestAccomplice; ++distance) {
    add_neighbours(run, near);
    std::vector<int> others = run.in_order(near);
    std::erase_if(others, [&](int position) { return std::ranges::count(fault.positions, position) > 0; });
    if (!shows_fault(others)) continue;
    fault.positions = with_faulty_nodes(smallest_part<int>(others, kMostGroupTrials, shows_fault));
    fault.named = run.heaviest(fault.positions);
    std::vector<int> inner = fault.positions;
    std::erase(inner, last);
    Feeds around = shown;
    for (const std::string& name : run.outputs_of(inner)) around.erase(name);
    NodeVerdict together = judge.judge({last}, around).front();
    if (!together.fault && !together.group.empty()) verdict = std::move(together);
    return;
  }
  fault.message += "; this happens only in the whole model, so other nodes may be involved";
}

}  // namespace assay
