#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/error_budget.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/movement/scatter_mean.h"
#include "reference_ops/movement/scatter_reduction.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// Folds the magnitudes of all that meet at each element.
template <class F>
Tensor fold_magnitudes(const ErrorBudget& budget, const Runs& runs, double first, const F& combine) {
  const Array<const double> data = budget.input(0);
  const Array<const double> updates = budget.input(2);
  Array<double> result(data.shape());
  for (int64_t i = 0; i < data.size(); ++i) result[i] = combine(first, std::abs(data[i]));
  for_each_update(runs, [&](int64_t target, int64_t source) {
    result[target] = combine(result[target], std::abs(updates[source]));
  });
  return result;
}

// How often each element is rounded before the last time.
Array<double> early_roundings(const Shape& shape, const Runs& runs) {
  Array<double> counts(converted(update_counts(shape, runs), ElementType::kFloat64));
  for (double& count : counts) count = std::max(count - 1, 0.0);
  return counts;
}

// ONNX's formula stores each partial result in the output, so it is rounded to that type whatever the accumulator.
void allow_roundings(ErrorBudget& budget, bool adds, const Runs& runs) {
  const ElementType type = budget.node().input(0).type();
  const Array<double> counts = early_roundings(budget.node().input(0).shape(), runs);
  if (info(type).kind == TypeKind::kComplex) {
    if (!adds || std::ranges::any_of(counts, [](double count) { return count > 0; })) budget.allow_anything(0);
    return;
  }
  const Tensor worst(ElementType::kFloat64, counts.shape());
  const double unit = rounding_unit(type);
  const double largest = info(type).largest;
  const auto drift = [=](double count, double size, double reach) -> double {
    const double share = count * unit;
    return count == 0 ? 0 : share >= 1 || reach * (1 + 2 * share) > largest ? INFINITY : share / (1 - share) * size;
  };
  if (adds) {
    const Tensor total = fold_magnitudes(budget, runs, 0, std::plus());
    return budget.allow(0, map<double, double, double, double>(worst, drift, counts, total, total));
  }
  // A partial product may overflow; or underflow, and lose digits that later factors magnify.
  const Tensor most = fold_magnitudes(budget, runs, 1, [](double a, double b) { return a * std::max(b, 1.0); });
  const Tensor least = fold_magnitudes(budget, runs, 1, [](double a, double b) { return a * std::min(b, 1.0); });
  const double normal = smallest_normal(type);
  const auto error = [=](double count, double exact, double high, double low) {
    return drift(count, std::abs(exact) + (low < normal ? normal * high : 0), high);
  };
  budget.allow(0, map<double, double, double, double, double>(worst, error, counts, budget.exact(), most, least));
}

// A mean is summed in the accumulator, and converted after its division. The text says what an infinite term gives.
void allow_mean(ErrorBudget& budget, const Runs& runs) {
  const Tensor& data = budget.node().input(0);
  const auto error = [u = budget.sum_unit(), limit = budget.sum_overflow()](double count, double total, double mean) {
    if (count == 0 || !std::isfinite(mean)) return 0.0;
    return total > limit ? HUGE_VAL : u * (count + 3) * total / (count + 1);
  };
  budget.allow(0, map<double, double, double, double>(Tensor(ElementType::kFloat64, data.shape()), error,
                                                      update_counts(data.shape(), runs),
                                                      fold_magnitudes(budget, runs, 0, std::plus()), budget.exact()));
}

// Lifts the demand from elements that got unlike updates, or whose extreme met NaN.
void lift_open_elements(ErrorBudget& budget, ScatterReduction reduction, const Runs& runs) {
  const Tensor& result = budget.node().result(0).tensor();
  const Array<double> worst(result.shape());
  with_arithmetic(result.type(), [&]<class T>() {
    const Array<const T> held = widen<T>(result);
    const Array<const T> updates = widen<T>(budget.node().input(2));
    for_each_update(runs, [&](int64_t target, int64_t source) {
      const bool open =
          reduction == ScatterReduction::kNone ? held[target] != updates[source] : std::isnan(held[target]);
      if (open) worst[target] = INFINITY;
    });
  });
  budget.allow(0, worst);
  budget.covers_unspecified();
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
    const bool rounds = is_floating(type) || info(type).kind == TypeKind::kComplex;
    if (rounds) allow_roundings(budget, reduction == ScatterReduction::kAdd, scatter_targets(node));
    return;
  }
  budget.uncertainty(0);
  budget.uncertainty(2);
  if (budget.met_unspecified() && is_numeric(type)) lift_open_elements(budget, reduction, scatter_targets(node));
}

const BoundRules kScatter([](BoundRules& rules) { rules.add({"Scatter", "ScatterElements", "ScatterND"}, scatter); });

}  // namespace
}  // namespace assay
