#include <algorithm>

#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/recurrent/recurrence.h"

namespace assay {
namespace {

using Row = std::span<double>;

void add_to(Row sums, std::span<const double> terms) {
  for (size_t j = 0; j < sums.size(); ++j) sums[j] += terms[j];
}

void lstm(Node& node) {
  constexpr int kPeepholeInput = 7;
  const bool has_peepholes = node.has_input(kPeepholeInput);
  const Array<const double> peepholes =
      has_peepholes ? widen<double>(node.input(kPeepholeInput)) : Array<const double>();
  if (has_peepholes) {
    const Shape shape = {node.input(2).dim(0), 3 * node.input(2).dim(-1)};
    require(peepholes.shape() == shape, "input 'P' has shape ", peepholes.shape(), ", but needs ", shape);
  }
  const bool coupled = node.flag("input_forget");
  if (coupled) node.unspecified("coupled gates are taken to mean that the forget gate is 1 minus the input gate");

  run_recurrence(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}}, [&](TimeStep& step) {
    const int64_t n = step.hidden;
    const Activation &f = step.activations[0], &g = step.activations[1], &h = step.activations[2];
    add_to(step.gates.span(), step.recur(step.states[0], 0, 4).span());
    for (int64_t b = 0; b < step.batch; ++b) {
      const auto gate = [&](int64_t which) { return step.gates.span((4 * b + which) * n, n); };
      const Row input = gate(0), output = gate(1), forget = gate(2), candidate = gate(3);
      const Row state = step.states[0].span(b * n, n), cell = step.states[1].span(b * n, n);
      const auto open = [&](int64_t which) {
        const Row sums = gate(which);
        for (int64_t j = 0; j < n && has_peepholes; ++j)
          sums[j] += peepholes[(3 * step.direction + which) * n + j] * cell[j];
        f(sums);
      };
      open(0);
      open(2);
      g(candidate);
      for (int64_t j = 0; j < n; ++j)
        cell[j] = (coupled ? 1 - input[j] : forget[j]) * cell[j] + input[j] * candidate[j];
      open(1);
      std::ranges::copy(cell, state.begin());
      h(state);
      for (int64_t j = 0; j < n; ++j) state[j] *= output[j];
    }
  });
}

const Family kRecurrent("recurrent", [](Registry& registry) { registry.add("LSTM", 1, lstm); });

}  // namespace
}  // namespace assay
