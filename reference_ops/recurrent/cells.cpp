#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/recurrent/quantized_lstm.h"
#include "reference_ops/recurrent/recurrence.h"

namespace assay {
namespace {

using Row = std::span<double>;

void add_to(Row sums, std::span<const double> terms) {
  for (size_t j = 0; j < sums.size(); ++j) sums[j] += terms[j];
}

void multiply_by(Row products, std::span<const double> factors) {
  for (size_t j = 0; j < products.size(); ++j) products[j] *= factors[j];
}

void run(Node& node, const CellKind& kind, FunctionRef<void(TimeStep&)> cell) {
  const std::vector<Tensor> outputs = run_recurrence(node, kind, cell);
  for (int i = 0; i <= kind.states; ++i) node.output(i, outputs[i]);
}

void run_rnn(Node& node) {
  run(node, kRnnCell, [](TimeStep& step) {
    const Array<double> recurred = step.recur(step.states[0], 0, 1);
    step.for_each_running([&](int64_t b) {
      const Row state = TimeStep::row(step.states[0], b);
      std::ranges::copy(step.gate(b, 0), state.begin());
      add_to(state, TimeStep::row(recurred, b));
      step.activations[0](state);
    });
  });
}

void run_gru(Node& node) {
  using namespace gru;
  const bool linear_before_reset = node.flag("linear_before_reset");
  run(node, kGruCell, [&](TimeStep& step) {
    const Activation &f = step.activations[0], &g = step.activations[1];
    const Array<double>& states = step.states[0];
    const Array<double> recurred = step.recur(states, kUpdate, 2);
    const Array<double> reset_states(states.shape());
    step.for_each_running([&](int64_t b) {
      add_to(step.gate(b, kUpdate, 2), TimeStep::row(recurred, b));
      f(step.gate(b, kUpdate, 2));
      std::ranges::transform(TimeStep::row(states, b), step.gate(b, kReset), &reset_states[b * step.hidden],
                             std::multiplies());
    });
    const Array<double> memory = step.recur(linear_before_reset ? states : reset_states, kCandidate, 1);
    step.for_each_running([&](int64_t b) {
      const Row update = step.gate(b, kUpdate), candidate = step.gate(b, kCandidate), state = TimeStep::row(states, b);
      if (linear_before_reset) multiply_by(TimeStep::row(memory, b), step.gate(b, kReset));
      add_to(candidate, TimeStep::row(memory, b));
      g(candidate);
      for (int64_t j = 0; j < step.hidden; ++j) state[j] = (1 - update[j]) * candidate[j] + update[j] * state[j];
    });
  });
}

void run_lstm(Node& node) {
  using namespace lstm;
  const bool is_quantized = is_quantized_lstm(node);
  const bool has_peepholes = node.has_input(kPeepholeInput);
  const Array<const double> peepholes =
      has_peepholes ? widen<double>(node.input(kPeepholeInput)) : Array<const double>();
  if (has_peepholes) {
    const Shape shape = {node.input(2).dim(0), checked_multiply(3, node.input(2).dim(is_quantized ? -2 : -1))};
    require(peepholes.shape() == shape, "input 'P' has shape ", peepholes.shape(), ", but needs ", shape);
  }
  const bool coupled = node.flag("input_forget");
  const bool forget_leads = coupled && node.reading(2, kCoupling) == 1;

  bool clips_cell = true;
  std::atomic<bool> clipped_cell = false;
  const auto advance = [&](TimeStep& step) {
    const int64_t n = step.hidden;
    const Activation &f = step.activations[0], &g = step.activations[1];
    const Activation h = clips_cell ? step.activations[2] : step.activations[2].unclipped();
    const Array<double> recurred = step.recur(is_quantized ? quantized_state(step) : step.states[0], 0, 4);
    step.for_each_running([&](int64_t b) {
      const Row state = TimeStep::row(step.states[0], b), cell = TimeStep::row(step.states[1], b);
      const auto open = [&](Gate which) {
        const Row sums = step.gate(b, which);
        for (int64_t j = 0; j < n && has_peepholes; ++j) {
          sums[j] += peepholes[(3 * step.direction + which) * n + j] * cell[j];
        }
        f(sums);
        return sums;
      };
      add_to(step.gate(b, 0, 4), TimeStep::row(recurred, b));
      const Row input = open(kInput), forget = open(kForget), candidate = step.gate(b, kCandidate);
      g(candidate);
      for (int64_t j = 0; j < n; ++j) {
        if (coupled) forget_leads ? input[j] = 1 - forget[j] : forget[j] = 1 - input[j];
        cell[j] = forget[j] * cell[j] + input[j] * candidate[j];
      }
      if (h.clip && std::ranges::any_of(cell, [&](double c) { return std::fabs(c) > *h.clip; })) clipped_cell = true;
      std::ranges::copy(cell, state.begin());
      h(state);
      multiply_by(state, open(kOutput));
    });
  };
  run(node, kLstmCell, advance);
  clips_cell = !clipped_cell || node.reading(2, kCellClipping) == 0;
  if (!clips_cell) run(node, kLstmCell, advance);
}

const Family kRecurrent("recurrent", [](Registry& registry) {
  registry.add("RNN", 1, run_rnn);
  registry.add("GRU", 1, run_gru);
  registry.add("LSTM", 1, run_lstm);
  registry.add("com.microsoft.DynamicQuantizeLSTM", 1, run_lstm);
  registry.declare({"com.microsoft.DynamicQuantizeLSTM"},
                   {.step = true, .weights = {1, 2, 3, 7, 8, 9, 10, 11}, .lengths = {4}});
  registry.declare({"RNN", "GRU", "LSTM"}, {.weights = {1, 2, 3, 7}, .lengths = {4}});
});

}  // namespace
}  // namespace assay
