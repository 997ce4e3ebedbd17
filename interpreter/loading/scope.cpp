#include "interpreter/loading/scope.h"

#include <algorithm>

#include "reference_ops/core/traits.h"

namespace assay {

void Scope::reserve(size_t count) {
  graph_.slots.reserve(graph_.slots.size() + count);
  own_uses_.reserve(own_uses_.size() + count);
}

int Scope::define(const std::string& name) {
  const int slot = root_.frame_size++;
  require(graph_.slots.emplace(name, slot).second, "'", name, "' is defined twice");
  own_uses_.emplace_back(slot, LastUse{current_step()});
  return slot;
}

int Scope::add_constant(Value value) {
  return graph_.initializers.emplace_back(root_.frame_size++, std::move(value)).first;
}

int Scope::read(const std::string& name) {
  const auto own = graph_.slots.find(name);
  require(own != graph_.slots.end() || outer_ != nullptr, "'", name, "' is not defined");
  const int slot = own != graph_.slots.end() ? own->second : outer_->read(name);
  LastUse& use = use_of(slot);
  if (use.step != current_step()) use = {.step = current_step(), .kept = use.kept};
  ++use.reads;
  return slot;
}

int Scope::keep(const std::string& name) {
  const int slot = read(name);
  use_of(slot).kept = true;
  return slot;
}

bool Scope::is_branch() const {
  if (outer_ == nullptr) return false;
  return traits_of(outer_->graph_.steps.back().spec).branches;
}

Scope::LastUse* Scope::own_use(int slot) {
  if (own_uses_.empty()) return nullptr;
  // Where no subgraph has taken slots in between, this is the place.
  const size_t guess = slot - own_uses_.front().first;
  if (guess < own_uses_.size() && own_uses_[guess].first == slot) return &own_uses_[guess].second;
  const auto found = std::ranges::lower_bound(own_uses_, slot, {}, &std::pair<int, LastUse>::first);
  return found != own_uses_.end() && found->first == slot ? &found->second : nullptr;
}

Scope::LastUse& Scope::use_of(int slot) {
  LastUse* own = own_use(slot);
  return own != nullptr ? *own : outer_uses_[slot];
}

// One branch of an If runs, once, so it may take what nothing reads later: a sequence that a Loop extends under a
// condition then grows in place. Values of the main graph are left alone, since a caller may ask for any of them.
void Scope::finish() {
  for (int i = 0; i < std::ssize(graph_.steps); ++i) {
    for (Step::Input& input : graph_.steps[i].inputs) {
      const LastUse& use = use_of(input.slot);
      if (use.kept || use.step != i || use.reads != 1) continue;
      input.last_use = own_use(input.slot) != nullptr;
      if (!input.last_use && is_branch()) outer_->use_of(input.slot).branch_reads.push_back(&input);
    }
  }
  for (const auto& [slot, use] : own_uses_) {
    use.kept || use.step < 0 ? graph_.leftovers.push_back(slot) : graph_.steps[use.step].released.push_back(slot);
    if (use.kept || outer_ == nullptr) continue;
    for (Step::Input* input : use.branch_reads) input->last_use = true;
  }
  for (const auto& [slot, use] : outer_uses_) {
    if (use.kept || !is_branch()) continue;
    for (Step::Input* input : use.branch_reads) outer_->use_of(slot).branch_reads.push_back(input);
  }
}

}  // namespace assay
