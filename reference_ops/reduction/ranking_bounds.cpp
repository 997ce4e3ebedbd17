#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

using namespace bound_terms;

// The results are exact, except in a lane that has a NaN, or whose best `k` values are so close to each other or to
// the next that the input's uncertainty may reorder them. `values` is an output that only the NaN affects.
void rank_lanes(ErrorBudget& budget, const Lanes& lanes, int64_t k, bool largest, int positions, int values = -1) {
  const std::optional<Array<double>>& delta = budget.uncertainty(0);
  budget.covers_unspecified();
  if (!delta && !budget.met_unspecified()) return;
  const auto open_lanes = [&](int output, bool by_closeness) {
    if (output < 0 || !budget.node().wants_output(output)) return;
    const auto demand = [&](int64_t lane, std::span<const double> x, std::span<double> out) {
      bool open = std::isnan(maximum(x));
      if (!open && by_closeness && delta) {
        const double* moved = &(*delta)[lane / lanes.inner * lanes.length * lanes.inner + lane % lanes.inner];
        Ints order = count_up(lanes.length);
        const int64_t count = std::min(k + 1, lanes.length);
        std::partial_sort(order.begin(), order.begin() + count, order.end(),
                          [&](int64_t a, int64_t b) { return largest ? x[a] > x[b] : x[a] < x[b]; });
        for (int64_t i = 1; i < count; ++i) {
          const double reach = moved[order[i - 1] * lanes.inner] + moved[order[i] * lanes.inner];
          open |= reach > 0 && std::fabs(x[order[i - 1]] - x[order[i]]) <= reach;
        }
      }
      std::ranges::fill(out, open ? kNoDemand : 0);
    };
    const Tensor allowed(ElementType::kFloat64, budget.exact(output).shape());
    budget.allow(output, map_lanes<double, double>(allowed, budget.input(0), lanes, demand));
  };
  open_lanes(positions, true);
  open_lanes(values, false);
}

Lanes along_axis(const Node& node) {
  return {node.input(0).shape(), normalize_axis(node.integer("axis"), node.input(0).rank())};
}

void top_k(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int64_t k = node.version() < 10 ? node.integer("k") : node.input_integers(1)[0];
  rank_lanes(budget, along_axis(node), k, node.integer_or("largest", 1) != 0, 1, 0);
  if (node.integer_or("sorted", 1) != 0 || k <= 1) return;
  // In any order, a value is one of the k, and an index lies on the axis.
  const Ints axes = {normalize_axis(node.integer("axis"), node.input(0).rank())};
  budget.allow(1, real(node.input(0).dim(axes[0]) - 1.0));
  if (!node.wants_output(0)) return;
  const auto spread = [](double most, double least) { return most == least ? 0 : (most - least) * (1 + 0x1p-50); };
  budget.allow(0, each(spread, fold<double>(budget.exact(), axes, Fold::kMaximum),
                       fold<double>(budget.exact(), axes, Fold::kMinimum)));
}

// Values that are equal as we see them may differ in the backend.
void unique(ErrorBudget& budget) {
  if (!budget.uncertainty(0)) return;
  for (int output = 0; output < budget.node().output_count(); ++output) budget.allow_anything(output);
}

const BoundRules kRanking([](BoundRules& rules) {
  rules.add({"ArgMax"}, [](ErrorBudget& budget) { rank_lanes(budget, along_axis(budget.node()), 1, true, 0); });
  rules.add({"ArgMin"}, [](ErrorBudget& budget) { rank_lanes(budget, along_axis(budget.node()), 1, false, 0); });
  rules.add({"Hardmax"}, [](ErrorBudget& budget) { rank_lanes(budget, softmax_lanes(budget.node()), 1, true, 0); });
  rules.add({"TopK"}, top_k);
  rules.add({"Unique"}, unique);
});

}  // namespace
}  // namespace assay
