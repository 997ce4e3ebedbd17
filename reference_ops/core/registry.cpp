#include "reference_ops/core/registry.h"

#include <algorithm>

namespace assay {
namespace {

std::pair<std::string_view, int> key_of(const Registry::Entry& entry) { return {entry.op, entry.since}; }

}  // namespace

Registry& Registry::shared() {
  static Registry registry;
  return registry;
}

const Registry& Registry::built_in() { return shared(); }

void Registry::add(std::string op, int since, Kernel kernel) {
  Entry entry{std::move(op), since, std::move(kernel), current_family_};
  const auto place = std::ranges::lower_bound(entries_, key_of(entry), {}, key_of);
  if (place != entries_.end() && key_of(*place) == key_of(entry)) {
    *place = std::move(entry);
  } else {
    entries_.insert(place, std::move(entry));
  }
}

const Registry::Entry* Registry::find(std::string_view op, int version) const {
  const auto after = std::ranges::upper_bound(entries_, std::pair(op, version), {}, key_of);
  return after != entries_.begin() && (after - 1)->op == op ? &*(after - 1) : nullptr;
}

Family::Family(std::string_view name, void (*add_kernels)(Registry&)) {
  Registry& registry = Registry::shared();
  registry.current_family_ = name;
  add_kernels(registry);
  registry.current_family_.clear();
}

}  // namespace assay
