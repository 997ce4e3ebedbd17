#include <algorithm>
#include <cmath>

#include "reference_ops/attention/heads.h"
#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/bounds/terms.h"

namespace assay {
namespace {

using bound_terms::each;

// The recurrence on magnitudes bounds every term, and on squares gives the size of their random walk.
void linear_attention(ErrorBudget& budget) {
  enum Input { kQuery, kKey, kValue, kState, kDecay, kBeta };
  const Node& node = budget.node();
  const bool corrects = node.has_input(kBeta);
  const auto raised_to = [&](int power) {
    std::vector<std::pair<int, Tensor>> inputs;
    for (int i = kQuery; i <= kBeta; ++i) {
      if (!node.has_input(i)) continue;
      // With beta and the value both negative, the correction adds to the state as the value does.
      const double sign = corrects && (i == kValue || i == kBeta) ? -1 : 1;
      const auto raise = [=](double x) { return i == kDecay ? power * x : sign * (power == 2 ? x * x : std::fabs(x)); };
      inputs.emplace_back(i, each(raise, node.input(i)));
    }
    return inputs;
  };
  const Heads queries = read_heads(node, kQuery, "q_num_heads");
  const auto length = static_cast<double>(queries.length), depth = static_cast<double>(queries.size + 4);
  const double per_token = 3 + (node.has_input(kDecay) ? 9 : 0) + (corrects ? depth : 0);
  const double steps = length * per_token + depth, u = budget.sum_unit();
  for (int output = 0; output < 3; ++output) {
    if (!node.wants_output(output)) continue;
    const double scale = output > 0 ? 1 : scale_or_default(node, queries);
    const Array<const double> sizes = budget.evaluate(raised_to(1), output);
    const double limit = budget.overflow() * std::min(1.0, std::fabs(scale));
    const auto worst = [=](double size) { return std::fabs(size) <= limit ? u * steps * std::fabs(size) : INFINITY; };
    const auto typical = [=](double square, double exact) {
      const double size = steps * (std::sqrt(square * scale) + std::fabs(exact));
      return size <= limit ? u * size / 2 : INFINITY;
    };
    budget.allow(output, each(worst, sizes),
                 each(typical, budget.evaluate(raised_to(2), output), budget.exact(output)));
  }
}

const BoundRules kLinearAttention([](BoundRules& rules) { rules.add({"LinearAttention"}, linear_attention); });

}  // namespace
}  // namespace assay
