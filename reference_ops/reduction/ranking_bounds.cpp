#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/open_elements.h"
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

// The check of a TopK whose order is open. Lanes that hold NaN are not judged.
struct SameSelection {
  Lanes lanes;
  int64_t k;
  Array<const uint64_t> keys;  // of the input
  Array<const double> peaks;   // of its lanes
  Ints positions;              // ours
  bool settles_ties;           // the backend's input is exactly ours, so that the lower index must win

  std::optional<std::string> operator()(const std::vector<Value>& outputs) const {
    const auto keys_of = [&](size_t i) {
      return i < outputs.size() && outputs[i].present() ? std::optional(value_keys(outputs[i].tensor())) : std::nullopt;
    };
    const std::optional values = keys_of(0), indices = keys_of(1);
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      if (std::isnan(peaks[lane])) continue;
      const std::string_view fault = fault_in(lane, values, indices);
      if (!fault.empty())
        return text("the results may come in any order, but in row ", lane, " along the axis ", fault);
    }
    return std::nullopt;
  }

  std::string_view fault_in(int64_t lane, const std::optional<Array<const uint64_t>>& values,
                            const std::optional<Array<const uint64_t>>& indices) const {
    const auto at = [&](int64_t length, int64_t i) {
      return (lane / lanes.inner * length + i) * lanes.inner + lane % lanes.inner;
    };
    std::vector<uint64_t> got_values, our_values, got_indices, our_indices;
    for (int64_t i = 0; i < k; ++i) {
      our_indices.push_back(positions[at(k, i)]);
      our_values.push_back(keys[at(lanes.length, positions[at(k, i)])]);
      got_indices.push_back(indices ? (*indices)[at(k, i)] : our_indices.back());
      if (got_indices.back() >= static_cast<uint64_t>(lanes.length)) return "an index is out of range";
      const uint64_t indexed = keys[at(lanes.length, static_cast<int64_t>(got_indices.back()))];
      got_values.push_back(values ? (*values)[at(k, i)] : indexed);
      if (indices && got_values.back() != indexed) return "a value is not the one at its index";
    }
    for (auto* list : {&got_values, &our_values, &got_indices, &our_indices}) std::ranges::sort(*list);
    if (got_values != our_values) return "the values are not the top K";
    if (std::ranges::adjacent_find(got_indices) != got_indices.end()) return "an index is repeated";
    return settles_ties && got_indices != our_indices ? "a tie does not go to the lower index" : "";
  }
};

void top_k(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int64_t k = node.version() < 10 ? node.integer("k") : node.input_integers(1)[0];
  const Lanes lanes = along_axis(node);
  rank_lanes(budget, lanes, k, node.integer_or("largest", 1) != 0, 1, 0);
  if (node.integer_or("sorted", 1) != 0 || k <= 1 || budget.estimates_noise()) return;
  const Ints axes = {normalize_axis(node.integer("axis"), node.input(0).rank())};
  const Array<const double> peaks = widen<double>(fold<double>(budget.input(0), axes, Fold::kMaximum));
  if (!std::ranges::all_of(peaks, [](double peak) { return std::isnan(peak); })) {
    std::vector<Value> inputs = {node.value(0)};
    if (node.has_input(1)) inputs.push_back(node.value(1));
    const Ints positions = to_integers(LoneNode(node.spec(), inputs, {true, true}).output(1).tensor());
    budget.demand(SameSelection{lanes, k, value_keys(node.input(0)), peaks, positions, !budget.uncertainty(0)});
  }
  // In any order, a value is one of the k, and an index lies on the axis.
  budget.allow(1, real(lanes.length - 1.0));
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
