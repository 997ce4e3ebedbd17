#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/movement/scatter_mean.h"
#include "reference_ops/movement/scatter_reduction.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using bound_terms::each;

bool is_complex(const ErrorBudget& budget) { return info(budget.node().input(0).type()).kind == TypeKind::kComplex; }

// The magnitude of each element. For a complex one it is that of both parts added, which no product makes larger.
Array<const double> sizes_of(const ErrorBudget& budget, int input) {
  const Tensor sizes = magnitudes(budget.input(input));
  if (!is_complex(budget)) return widen<double>(sizes);
  return widen<double>(bound_terms::total(sizes, {sizes.rank() - 1}).reshaped(budget.node().input(input).shape()));
}

// Folds the magnitudes of all that meet at each element.
template <class F>
Tensor fold_magnitudes(const ErrorBudget& budget, const Runs& runs, double first, const F& combine) {
  const Array<const double> data = sizes_of(budget, 0);
  const Array<const double> updates = sizes_of(budget, 2);
  Array<double> result(data.shape());
  for (int64_t i = 0; i < data.size(); ++i) result[i] = combine(first, data[i]);
  for_each_update(runs,
                  [&](int64_t target, int64_t source) { result[target] = combine(result[target], updates[source]); });
  return result;
}

// How often each element is rounded before the last time. Each part of a complex product is rounded twice.
Array<double> early_roundings(const ErrorBudget& budget, bool adds, const Runs& runs) {
  Array<double> counts(converted(update_counts(budget.node().input(0).shape(), runs), ElementType::kFloat64));
  for (double& count : counts) count = !is_complex(budget) ? std::max(count - 1, 0.0) : adds ? count : 3 * count;
  return counts;
}

// ONNX's formula stores each partial result in the output, so it is rounded to that type whatever the accumulator.
void allow_roundings(ErrorBudget& budget, bool adds, const Runs& runs) {
  const ElementType type = budget.input(0).type();
  const Array<double> counts = early_roundings(budget, adds, runs);
  const double unit = rounding_unit(type);
  const double largest = info(type).largest;
  const auto drift = [=](double count, double size, double reach) -> double {
    const double share = count * unit;
    return count == 0 ? 0 : share >= 1 || reach * (1 + 2 * share) > largest ? INFINITY : share / (1 - share) * size;
  };
  if (adds) {
    const Tensor total = fold_magnitudes(budget, runs, 0, std::plus());
    return budget.allow(0, for_each_part(budget, each(drift, counts, total, total)));
  }
  // A partial product may overflow; or underflow, and lose digits that later factors magnify.
  const Tensor most = fold_magnitudes(budget, runs, 1, [](double a, double b) { return a * std::max(b, 1.0); });
  const Tensor least = fold_magnitudes(budget, runs, 1, [](double a, double b) { return a * std::min(b, 1.0); });
  const double normal = smallest_normal(type);
  const auto error = [=](double count, double exact, double high, double low) {
    return drift(count, std::abs(exact) + (low < normal ? normal * high : 0), high);
  };
  const Tensor size = is_complex(budget) ? fold_magnitudes(budget, runs, 1, std::multiplies()) : Tensor(budget.exact());
  budget.allow(0, for_each_part(budget, each(error, counts, size, most, least)));
}

// A mean is summed in the accumulator, and converted after its division. The text says what an infinite term gives.
void allow_mean(ErrorBudget& budget, const Runs& runs) {
  const Tensor& data = budget.node().input(0);
  const auto error = [u = budget.sum_unit(), limit = budget.sum_overflow()](double count, double total, double mean) {
    if (count == 0 || !std::isfinite(mean)) return 0.0;
    return total > limit ? HUGE_VAL : u * (count + 3) * total / (count + 1);
  };
  budget.allow(
      0, each(error, update_counts(data.shape(), runs), fold_magnitudes(budget, runs, 0, std::plus()), budget.exact()));
}

void scatter(ErrorBudget& budget) {
  const Node& node = budget.node();
  const ElementType type = node.input(0).type();
  const ScatterReduction reduction = reduction_of(node);
  if (reduction == ScatterReduction::kMean) {
    if (is_floating(type)) allow_mean(budget, scatter_targets(node));
    return;
  }
  if (reduction == ScatterReduction::kAdd || reduction == ScatterReduction::kMul) {
    if (is_floating(type) || is_complex(budget))
      allow_roundings(budget, reduction == ScatterReduction::kAdd, scatter_targets(node));
    return;
  }
  budget.uncertainty(0);
  budget.uncertainty(2);
  if (!budget.met_unspecified() || type == ElementType::kString) return;
  if (reduction != ScatterReduction::kNone) return lift_results(budget, [](double y) { return std::isnan(y); });
  Ints targets(node.input(2).size());
  for_each_update(scatter_targets(node), [&](int64_t target, int64_t source) { targets[source] = target; });
  demand_some_update(budget, node.input(2), targets);
  budget.covers_unspecified();
}

const BoundRules kScatter([](BoundRules& rules) { rules.add({"Scatter", "ScatterElements", "ScatterND"}, scatter); });

}  // namespace
}  // namespace assay
