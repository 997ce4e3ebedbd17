// Mutates an input whose first line is JSON, and keeps what follows that line.
#include <nlohmann/json.hpp>

#include "fuzzing/mutator.h"

namespace assay::fuzzing {
namespace {

using Json = nlohmann::ordered_json;

void collect(Json& json, std::vector<Json*>& nodes) {
  nodes.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& child : json) collect(child, nodes);
}

void mutate(Json& root, Dice& dice) {
  std::vector<Json*> nodes;
  collect(root, nodes);
  Json& node = *dice.pick(nodes);
  const Json other = *dice.pick(nodes);
  if (dice.one_in(5)) {
    const std::array<Json, 8> strangers = {nullptr,     true,           "",   Json::array(), Json::object(),
                                           dice.real(), dice.integer(), other};
    node = dice.pick(strangers);
  } else if (node.is_number()) {
    node = node.is_number_float() ? Json(dice.real()) : Json(dice.integer());
  } else if (node.is_string()) {
    node = other.is_string() ? other : Json(mutated_bytes(node));
  } else if (node.is_structured() && !node.empty()) {
    const auto child = std::next(node.begin(), dice.below(node.size()));
    Json copy = *child;
    if (dice.one_in(2)) {
      node.erase(child);
    } else if (node.is_array()) {
      node.push_back(std::move(copy));
    } else {
      node[mutated_bytes(child.key())] = std::move(copy);
    }
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Dice dice(seed);
  const uint8_t* const line_end = std::find(data, data + size, '\n');
  Json json = Json::parse<const uint8_t*>(data, line_end, nullptr, false);
  std::string mutant;
  if (!json.is_discarded() && !dice.one_in(4)) {
    mutate(json, dice);
    mutant = json.dump(-1, ' ', false, Json::error_handler_t::replace).append<const uint8_t*>(line_end, data + size);
  }
  return hand_over(mutant, data, size, max_size);
}

}  // namespace assay::fuzzing
