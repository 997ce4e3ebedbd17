#include "reference_ops/core/traits.h"

namespace assay {
namespace {

bool is_sequence(const Value& value) { return value.kind() == ValueKind::kSequence; }

std::vector<Value> arguments_at(const Node& node, size_t position) {
  std::vector<Value> arguments;
  for (int i = 0; i < node.input_count(); ++i) {
    const Value& input = node.value(i);
    arguments.push_back(is_sequence(input) ? input.sequence().items[position] : input);
  }
  return arguments;
}

void sequence_map(Node& node) {
  const Subgraph& body = node.graph("body");
  const size_t length = node.value(0).sequence().items.size();
  for (int i = 1; i < node.input_count(); ++i) {
    const Value& input = node.value(i);
    require(!is_sequence(input) || input.sequence().items.size() == length, "input ", i, " is a ", input,
            ", but the first has ", length, " items");
  }
  std::vector<Sequence> results;
  results.reserve(body.outputs.size());
  for (const ValueInfo& output : body.outputs) results.push_back({output.type.element_type, {}});

  for (size_t position = 0; position < length; ++position) {
    const std::vector<Value> items = node.run(body, arguments_at(node, position));
    for (size_t i = 0; i < results.size(); ++i) {
      std::deque<Value>& collected = results[i].items;
      collected.emplace_back(items[i].tensor());
      require(items[i].element_type() == collected.front().element_type(), "output '", body.outputs[i].name,
              "' of the body changes type from ", collected.front().element_type(), " to ", items[i].element_type());
    }
  }
  for (int i = 0; i < std::ssize(results); ++i) node.output(i, std::move(results[i]));
}

std::vector<Value> first_arguments(const Node& node) {
  return node.value(0).sequence().items.empty() ? std::vector<Value>() : arguments_at(node, 0);
}

const Family kSequenceMap("control flow", [](Registry& registry) {
  registry.add("SequenceMap", 17, sequence_map);
  registry.declare({"SequenceMap"}, {.first_body_inputs = first_arguments});
});

}  // namespace
}  // namespace assay
