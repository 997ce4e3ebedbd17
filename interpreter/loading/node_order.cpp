#include "interpreter/loading/node_order.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_set>

#include "absl/container/flat_hash_map.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

void add_free_names(const onnx::GraphProto& graph, std::vector<std::string_view>& names) {
  std::unordered_set<std::string_view> known;
  for (const auto& input : graph.input()) known.insert(input.name());
  for (const auto& initializer : graph.initializer()) known.insert(initializer.name());
  for (const auto& initializer : graph.sparse_initializer()) known.insert(initializer.values().name());
  for (const auto& node : graph.node()) known.insert(node.output().begin(), node.output().end());
  const auto read = [&](std::string_view name) {
    if (known.insert(name).second) names.push_back(name);
  };
  for (const auto& node : graph.node()) std::ranges::for_each(names_read(node), read);
  for (const auto& output : graph.output()) read(output.name());
}

using Producers = absl::flat_hash_map<std::string_view, int>;

bool is_in_order(const NodeList& nodes, const Producers& producers) {
  for (int i = 0; i < nodes.size(); ++i) {
    const auto comes_later = [&](std::string_view name) {
      const auto producer = producers.find(name);
      return !name.empty() && producer != producers.end() && producer->second >= i;
    };
    if (std::ranges::any_of(nodes[i].input(), comes_later) ||
        std::ranges::any_of(captured_names(nodes[i]), comes_later))
      return false;
  }
  return true;
}

std::vector<int> sorted_order(const NodeList& nodes, const Producers& producers) {
  std::vector<std::vector<int>> consumers(nodes.size());
  std::vector<int> waiting(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read(nodes[i])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      consumers[producer->second].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }

  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int consumer : consumers[order.back()]) {
      if (--waiting[consumer] == 0) ready.push(consumer);
    }
  }
  for (int i = 0; i < nodes.size(); ++i)
    require(waiting[i] == 0, describe_node(nodes[i], i), ": its inputs depend on a cycle");
  return order;
}

}  // namespace

std::string describe_node(const onnx::NodeProto& node, int position, int version) {
  return text("node ", node.name().empty() ? text(position) : text("'", node.name(), "'"), " (", node.op_type(),
              version > 0 ? text("-", version) : "", ")");
}

std::vector<std::string_view> captured_names(const onnx::NodeProto& node) {
  std::vector<std::string_view> names;
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) add_free_names(attribute.g(), names);
  }
  return names;
}

std::vector<std::string_view> names_read(const onnx::NodeProto& node) {
  std::vector<std::string_view> names = captured_names(node);
  for (const std::string& input : node.input()) {
    if (!input.empty()) names.emplace_back(input);
  }
  return names;
}

std::vector<int> execution_order(const NodeList& nodes) {
  Producers producers;
  producers.reserve(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) producers.emplace(output, i);
  }
  if (!is_in_order(nodes, producers)) return sorted_order(nodes, producers);
  std::vector<int> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace assay
