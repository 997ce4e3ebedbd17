#include "reference_ops/recurrent/recurrence.h"

#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/recurrent/quantized_lstm.h"

namespace assay {
namespace {

constexpr int kLengthsInput = 4;
constexpr int kFirstStateInput = 5;

Tensor shaped(const Tensor& input, std::string_view name, const Shape& shape) {
  require(input.shape() == shape, "input '", name, "' has shape ", input.shape(), ", but needs ", shape);
  return input;
}

Tensor shaped_input(const Node& node, int i, std::string_view name, const Shape& shape) {
  return node.has_input(i) ? shaped(node.input(i), name, shape) : Tensor::zeros(ElementType::kFloat64, shape);
}

Ints read_lengths(const Node& node, int64_t steps, int64_t batch) {
  check_memory(batch, sizeof(int64_t));
  Ints lengths(batch, steps);
  if (node.has_input(kLengthsInput)) lengths = to_integers(shaped_input(node, kLengthsInput, "sequence_lens", {batch}));
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= steps, "the sequence length ", length, " is not between 0 and ", steps);
  }
  if (batch > 0 && std::ranges::min(lengths) < steps && node.wants_output(0)) {
    node.unspecified("Y is zero past a sequence's length");
  }
  if (batch > 0 && std::ranges::min(lengths) == 0) node.unspecified("the final state of an empty sequence is zero");
  return lengths;
}

}  // namespace

Array<double> TimeStep::recur(const Tensor& state, int64_t first, int64_t count) const {
  Array<double> result(Tensor(ElementType::kFloat64, {batch, count * hidden}));
  multiply(
      {batch, hidden, count * hidden, Matrix::row_major(state, 0, hidden),
       Matrix::row_major(weights, first * hidden, weights.dim(1)), nullptr, 1, 1, Matrix{&bias, first * hidden, 0, 1}},
      result, 0, count * hidden);
  return result;
}

void TimeStep::for_each_running(FunctionRef<void(int64_t)> update) const {
  constexpr int64_t kActivationCost = 4;
  parallel_for(std::ssize(running), kActivationCost * gates.dim(1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) update(running[i]);
  });
}

RecurrentOperands recurrent_operands(const Node& node) {
  return is_quantized_lstm(node) ? dequantized_operands(node)
                                 : RecurrentOperands{node.input(0), node.input(1), node.input(2)};
}

std::vector<Tensor> run_recurrence(const Node& node, const CellKind& kind, FunctionRef<void(TimeStep&)> cell) {
  enum class Direction { kForward, kReverse, kBoth };
  // GRU-1's schema misspells its own default.
  const auto direction =
      static_cast<Direction>(node.choice_index("direction", {"forward", "reverse", "bidirectional", "foward"}) % 3);
  const int64_t directions = direction == Direction::kBoth ? 2 : 1;
  const bool batch_first = node.flag("layout");
  const auto time_first = [&](const Tensor& t) { return batch_first ? transpose(t, {1, 0, 2}) : t; };

  require(node.input(0).rank() == 3 && node.input(1).rank() == 3, "inputs 'X' and 'W' must have rank 3");
  if (!is_floating(node.input(0).type())) unsupported("cannot run on elements of type ", node.input(0).type());
  const RecurrentOperands operands = recurrent_operands(node);
  const Tensor x = time_first(operands.x);
  const int64_t steps = x.dim(0);
  const int64_t batch = x.dim(1);
  const int64_t hidden = node.integer_or("hidden_size", operands.r.dim(-1));
  const int64_t width = checked_multiply(kind.gates, hidden);
  const Tensor w = shaped(operands.w, "W", {directions, width, x.dim(2)});
  const Tensor r = shaped(operands.r, "R", {directions, width, hidden});
  const Tensor bias = shaped_input(node, 3, "B", {directions, 2 * width});
  const std::vector<Activation> activations = read_activations(node, kind.activations, directions);

  const Shape state_shape = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  std::vector<Tensor> initial;
  std::vector<Array<double>> final_states;
  for (int s = 0; s < kind.states; ++s) {
    initial.push_back(
        time_first(shaped_input(node, kFirstStateInput + s, s == 0 ? "initial_h" : "initial_c", state_shape)));
    final_states.emplace_back(x.type(), Shape{directions, batch, hidden});
  }
  Array<double> y(x.type(), {steps, directions, batch, hidden});
  const Ints lengths = hidden > 0 ? read_lengths(node, steps, batch) : Ints();

  parallel_for(y.size() > 0 ? directions : 0, steps * width * hidden, [&](int64_t begin, int64_t end) {
    for (int64_t d = begin; d < end; ++d) {
      Tensor projected(ElementType::kFloat64, {steps, batch, width});
      multiply({steps * batch, x.dim(2), width, Matrix::row_major(x, 0, x.dim(2)),
                Matrix::row_major(w, d * width * x.dim(2), x.dim(2)).transposed(), nullptr, 1, 1,
                Matrix{&bias, 2 * d * width, 0, 1}},
               projected, 0, width);
      TimeStep step{d,
                    batch,
                    hidden,
                    std::span(activations).subspan(d * kind.activations.size(), kind.activations.size()),
                    Array<double>(Shape{batch, width}),
                    {},
                    transpose(r.part(d * width * hidden, {width, hidden}), {1, 0}),
                    widen<double>(bias.part((2 * d + 1) * width, {width})),
                    count_up(batch),
                    Ints(batch)};
      for (const Tensor& state : initial)
        step.states.emplace_back(clone(state.part(d * batch * hidden, {batch, hidden}), ElementType::kFloat64));

      const bool reverse = direction == Direction::kReverse || d == 1;
      for (int64_t done = 0, longest = std::ranges::max(lengths); done < longest; ++done) {
        check_time();
        // Each entry of the batch walks its own length.
        std::erase_if(step.running, [&](int64_t b) { return done == lengths[b]; });
        for (const int64_t b : step.running) {
          step.times[b] = reverse ? lengths[b] - 1 - done : done;
          copy_run(projected, (step.times[b] * batch + b) * width, step.gates, b * width, width);
        }
        cell(step);
        for (const int64_t b : step.running) {
          write(TimeStep::row(step.states[0], b), y, ((step.times[b] * directions + d) * batch + b) * hidden);
          for (int s = 0; s < kind.states && done == lengths[b] - 1; ++s) {
            write(TimeStep::row(step.states[s], b), final_states[s], (d * batch + b) * hidden);
          }
        }
      }
    }
  });
  std::vector<Tensor> outputs = {batch_first ? transpose(y, {2, 0, 1, 3}) : Tensor(y)};
  for (const Tensor& state : final_states) outputs.push_back(time_first(state));
  return outputs;
}

}  // namespace assay
