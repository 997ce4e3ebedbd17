#include "interpreter/execution/executor.h"

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "interpreter/common/status.h"

namespace assay {
Executor::Executor(const RunOptions& options, NoteLog& notes)
    : options_(options),
      notes_(notes),
      seeds_(options.seed),
      time_limit_(options.time_limit_seconds, options.interrupted) {}

std::vector<Value> Executor::run_main(const Graph& graph, std::vector<Value> frame, const std::vector<int>& wanted) {
  std::vector<bool> kept(frame.size());
  for (const int slot : wanted) kept[slot] = true;
  frame_ = frame.data();
  run_steps(graph, &kept);
  std::vector<Value> results;
  results.reserve(wanted.size());
  for (const int slot : wanted) results.push_back(frame[slot]);
  return results;
}

std::vector<Value> Executor::run(const Subgraph& subgraph, std::vector<Value> inputs) {
  const auto& graph = static_cast<const Graph&>(subgraph);
  require(inputs.size() == graph.input_slots.size(), "its subgraph takes ", graph.input_slots.size(),
          " inputs, but is given ", inputs.size());
  check_time();
  std::vector<Value> own_frame(graph.frame_size);
  const absl::Cleanup leave = [this, outer = frame_] { frame_ = outer; };
  if (graph.frame_size > 0) frame_ = own_frame.data();

  for (size_t i = 0; i < inputs.size(); ++i) frame_[graph.input_slots[i]] = std::move(inputs[i]);
  run_steps(graph, nullptr);
  // The one vector serves every iteration of a loop.
  std::vector<Value>& outputs = inputs;
  outputs.clear();
  for (const int slot : graph.output_slots) outputs.push_back(frame_[slot]);
  for (const int slot : graph.leftovers) frame_[slot] = {};
  return std::move(outputs);
}

uint64_t Executor::draw_seed() { return seeds_.bits(); }

void Executor::run_steps(const Graph& graph, const std::vector<bool>* kept) {
  for (const auto& [slot, value] : graph.initializers) {
    if (!frame_[slot].present()) frame_[slot] = value;
  }
  for (const Step& step : graph.steps) {
    try {
      check_time();
      run_step(step, kept);
    } catch (...) {
      rethrow_at(step.spec.label);
    }
    for (const int slot : step.released) {
      if (kept == nullptr || !(*kept)[slot]) frame_[slot] = {};
    }
  }
}

void Executor::run_step(const Step& step, const std::vector<bool>* kept) {
  const bool observed = kept != nullptr && options_.observer;
  absl::InlinedVector<Node::Input, 8> inputs;
  absl::InlinedVector<Value*, 4> outputs;
  for (const auto& [slot, last_use] : step.inputs) {
    const bool may_take = last_use && !observed && (kept == nullptr || !(*kept)[slot]);
    inputs.push_back({slot == kNoSlot ? nullptr : frame_ + slot, may_take});
  }
  for (const int slot : step.outputs) outputs.push_back(slot == kNoSlot ? nullptr : frame_ + slot);

  Node node(step.spec, inputs, outputs, *this);
  if (step.signature != nullptr) step.signature->check(node);
  options_.intercept ? options_.intercept(node, step.kernel) : step.kernel(node);
  for (size_t i = 0; i < outputs.size(); ++i)
    require(outputs[i] == nullptr || outputs[i]->present(), "it has no output ", i);
  if (observed) options_.observer(step.position, node);
}

}  // namespace assay
