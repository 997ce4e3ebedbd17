#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/bounds/readings.h"
#include "reference_ops/control_flow/scan_output.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/counts.h"
#include "reference_ops/movement/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

std::vector<Tensor> items_of(std::vector<Tensor> tensors, int64_t i) {
  for (Tensor& tensor : tensors) tensor = item_of(tensor, i);
  return tensors;
}

Tensor move_axis(const Tensor& tensor, int64_t from, int64_t to) {
  Ints order = count_up(tensor.rank());
  from = normalize_axis(from, tensor.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, tensor.rank()), from);
  return transpose(tensor, order);
}

Tensor reverse_first_axis(const Tensor& tensor) {
  if (tensor.size() == 0) return tensor;
  Ints strides = row_major_strides(tensor.shape());
  strides[0] = -strides[0];
  return extract(tensor, tensor.shape(), {tensor.size() + strides[0], strides});
}

// An attribute with a number for each scan input or output, all 0 by default.
Ints one_for_each(const Node& node, std::string_view name, size_t count) {
  Ints values = node.integers_or(name, Ints(count, 0));
  require(values.size() == count, "attribute '", name, "' must have ", count, " entries, not ", values.size());
  return values;
}

Ints directions(const Node& node, std::string_view name, size_t count) {
  Ints flags = one_for_each(node, name, count);
  for (const int64_t flag : flags) require(flag == 0 || flag == 1, "attribute '", name, "' may hold only 0 and 1");
  return flags;
}

// A node's operands from `first` on, parted into states and scan inputs, and what its body has given so far.
struct Scanner {
  Scanner(const Node& node, int first, std::string_view directions_name)
      : node(node), body(node.graph("body")), states(node.inputs(first)) {
    const int64_t count = node.integer("num_scan_inputs");
    require(count > 0 && count <= std::ssize(states), "attribute 'num_scan_inputs' is ", count, ", but there are ",
            states.size(), " states and scan inputs");
    inputs.assign(states.end() - count, states.end());
    states.resize(states.size() - count);
    backward = directions(node, directions_name, count);
    require(body.outputs.size() >= states.size(), "the body has ", body.outputs.size(), " outputs, but must give ",
            states.size(), " states");
    for (size_t i = states.size(); i < body.outputs.size(); ++i) outputs.emplace_back(body.outputs[i]);
  }

  // The size of an axis that all scan inputs must share.
  int64_t shared_size(int64_t axis) const {
    for (const Tensor& input : inputs) {
      require(input.dim(axis) == inputs[0].dim(axis), "scan inputs differ in length: ", inputs[0].dim(axis), " and ",
              input.dim(axis));
    }
    return inputs[0].dim(axis);
  }

  // Runs the body on the first `length` items of each sequence, and gives the final states.
  std::vector<Value> run(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences, int64_t length) {
    std::vector<Value> values(initial.begin(), initial.end());
    for (int64_t step = 0; step < length; ++step) {
      for (size_t i = 0; i < sequences.size(); ++i) {
        values.emplace_back(item_of(sequences[i], backward[i] == 1 ? length - 1 - step : step));
      }
      values = node.run(body, std::move(values));
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i].append(values[states.size() + i].tensor());
      values.resize(states.size());
    }
    return values;
  }

  const Node& node;
  const Subgraph& body;
  std::vector<Tensor> states;
  std::vector<Tensor> inputs;
  Ints backward;
  std::vector<ScanOutput> outputs;
};

void scan(Node& node) {
  Scanner scanner(node, 0, "scan_input_directions");
  const Ints input_axes = one_for_each(node, "scan_input_axes", scanner.inputs.size());
  const Ints output_axes = one_for_each(node, "scan_output_axes", scanner.outputs.size());
  const Ints prepends = directions(node, "scan_output_directions", scanner.outputs.size());
  for (size_t i = 0; i < input_axes.size(); ++i) scanner.inputs[i] = move_axis(scanner.inputs[i], input_axes[i], 0);

  int output = 0;
  for (Value& state : scanner.run(scanner.states, scanner.inputs, scanner.shared_size(0))) {
    if (state.tensor().shape() != scanner.states[output].shape()) node.deviation("a state changes its shape");
    node.output(output++, std::move(state));
  }
  for (size_t i = 0; i < scanner.outputs.size(); ++i) {
    const Tensor items = scanner.outputs[i].finish(node);
    node.output(output++, move_axis(prepends[i] == 1 ? reverse_first_axis(items) : items, 0, output_axes[i]));
  }
}

// Spreads the items of all batch entries over [batch, steps, ...].
Tensor padded_to_steps(const Tensor& items, const Ints& lengths, int64_t steps, int64_t padding) {
  const Shape item(items.shape().begin() + 1, items.shape().end());
  const int64_t size = element_count(item);
  Tensor result = Tensor::zeros(items.type(), items.storage(), joined({std::ssize(lengths), steps}, item));
  if (padding != 0 && is_numeric(items.type())) {
    copy_box(result.shape(), make_scalar(items.storage(), padding), {0, Ints(result.rank())}, result,
             {0, row_major_strides(result.shape())});
  }
  int64_t source = 0;
  for (int64_t entry = 0; entry < std::ssize(lengths); source += lengths[entry++] * size) {
    copy_run(items, source, result, entry * steps * size, lengths[entry] * size);
  }
  return result;
}

// Opset 8 scans each entry of a batch by itself: axis 0 is the batch, and axis 1 the sequence.
void scan_batch(Node& node) {
  Scanner scanner(node, 1, "directions");
  const int64_t batch = scanner.shared_size(0);
  const int64_t steps = scanner.shared_size(1);
  check_memory(batch, sizeof(Value));
  const Ints lengths = node.has_input(0) ? node.input_integers(0) : Ints(batch, steps);
  check_sequence_lengths(lengths, batch, steps);
  for (const Tensor& state : scanner.states) {
    require(state.dim(0) == batch, "a state of shape ", state.shape(), " does not fit a batch of ", batch);
  }

  std::vector<ScanOutput> finals(scanner.body.outputs.begin(),
                                 scanner.body.outputs.begin() + std::ssize(scanner.states));
  for (int64_t entry = 0; entry < batch; ++entry) {
    const std::vector<Value> states =
        scanner.run(items_of(scanner.states, entry), items_of(scanner.inputs, entry), lengths[entry]);
    for (size_t i = 0; i < finals.size(); ++i) finals[i].append(states[i].tensor());
  }
  int output = 0;
  for (size_t i = 0; i < finals.size(); ++i)
    node.output(output++, batch > 0 ? finals[i].finish(node) : scanner.states[i]);
  // Any padding is right, so the number of the reading serves as one.
  const bool pads = !scanner.outputs.empty() && std::ranges::count(lengths, steps) < batch;
  const int padding = pads ? node.reading(kAnyOrder, "scan outputs are zero past the length of each sequence") : 0;
  for (const ScanOutput& items : scanner.outputs)
    node.output(output++, padded_to_steps(items.finish(node), lengths, steps, padding % 2 == 0 ? -padding : padding));
}

std::vector<Value> first_scan_inputs(const Node& node) {
  const bool batched = node.version() == 8;
  const auto first_item = [](const Tensor& tensor) { return tensor.dim(0) > 0 ? item_of(tensor, 0) : tensor; };
  const Scanner scanner(node, batched ? 1 : 0, batched ? "directions" : "scan_input_directions");
  const Ints axes = one_for_each(node, "scan_input_axes", scanner.inputs.size());
  std::vector<Value> inputs;
  inputs.reserve(scanner.states.size() + axes.size());
  for (const Tensor& state : scanner.states) inputs.emplace_back(batched ? first_item(state) : state);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Tensor items = batched ? first_item(scanner.inputs[i]) : move_axis(scanner.inputs[i], axes[i], 0);
    inputs.emplace_back(first_item(scanner.backward[i] == 1 ? reverse_first_axis(items) : items));
  }
  return inputs;
}

const Family kScan("control flow", [](Registry& registry) {
  registry.add("Scan", 8, scan_batch);
  registry.add("Scan", 9, scan);
  registry.declare({"Scan"}, {.first_body_inputs = first_scan_inputs});
});

}  // namespace
}  // namespace assay
