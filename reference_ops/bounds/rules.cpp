#include <map>

#include "reference_ops/bounds/error_budget.h"

namespace assay {
namespace {

std::map<std::string, BoundRule, std::less<>>& rules() {
  static std::map<std::string, BoundRule, std::less<>> all;
  return all;
}

}  // namespace

BoundRules::BoundRules(void (*add_rules)(BoundRules&)) { add_rules(*this); }

void BoundRules::add(std::initializer_list<std::string_view> ops, const BoundRule& rule) {
  for (const std::string_view op : ops) rules().emplace(op, rule);
}

void BoundRules::exact(std::initializer_list<std::string_view> ops) {
  add(ops, [](ErrorBudget& budget) {
    for (int i = 0; i < budget.node().input_count(); ++i) budget.uncertainty(i);
  });
}

const BoundRule* BoundRules::find(std::string_view op) {
  const auto found = rules().find(op);
  return found == rules().end() ? nullptr : &found->second;
}

}  // namespace assay
