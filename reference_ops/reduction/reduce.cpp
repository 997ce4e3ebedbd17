#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "reference_ops/conversion/integer_range.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/fold.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/reduction/reduced_axes.h"
#include "reference_ops/reduction/scaled_product.h"
#include "reference_ops/reduction/softmax.h"
#include "reference_ops/reduction/wrapping.h"

namespace assay {
namespace {

// One run of a Reduce operator.
struct Reducer {
  explicit Reducer(Node& node)
      : node(node),
        x(node.input(0)),
        axes(reduced_axes(node)),
        shape(reduced_shape(x.shape(), axes, node.flag("keepdims"))) {
    if (!is_numeric(x.type())) refuse_arithmetic(x.type());
  }

  // Gives each element of the result as `formula` of its lane.
  template <class T, class F>
  Tensor by_lanes(const F& formula) const {
    const ReductionPlan plan = plan_reduction(x, axes, false);
    return map_lanes<T, T>(Tensor(x.type(), kStorageOf<T>, shape), plan.input, plan.lanes,
                           [&](int64_t, std::span<const T> lane, std::span<T> out) { out[0] = formula(lane); });
  }

  Tensor as_result(const Tensor& values) const { return values.reshaped(shape).declared_as(x.type()); }

  // For a formula whose value is real even where the input is an integer.
  void output_real(const Tensor& values) const {
    if (!is_floating(x.type())) {
      const auto fits = [&](double value) { return is_in_range(std::trunc(value), x.type()); };
      if (!std::ranges::all_of(widen<double>(values), fits)) {
        node.unspecified(text("the result does not fit ", x.type(), ", and is converted as Cast would convert it"));
      }
    }
    node.output(as_result(values));
  }

  // For a formula that is exact on integers, but may wrap.
  void output_ring(const Tensor& in_double, FunctionRef<Tensor()> on_integers) const {
    if (is_floating(x.type())) return node.output(as_result(in_double));
    const Tensor exact = as_result(on_integers());
    note_if_wrapped(node, exact, in_double);
    node.output(exact);
  }

  Node& node;
  const Tensor& x;
  Ints axes;
  Shape shape;
};

enum class Term { kValue, kMagnitude, kSquare };

Array<double> sum_scaled(const Reducer& reducer, Term term, double scale) {
  if (term == Term::kValue && scale == 1) return fold<double>(reducer.x, reducer.axes, Fold::kSum);
  return fold<double>(reducer.x, reducer.axes, Fold::kSum, [=](std::span<double> values) {
    vectorized([=] {
      for (double& value : values) {
        const double scaled = value * scale;
        value = term == Term::kValue ? scaled : term == Term::kMagnitude ? std::fabs(scaled) : scaled * scaled;
      }
    });
  });
}

// Gives `finish(sum, scale)` for each sum of terms. `scale` is 1, except where the sum leaves double's range: it is
// then taken again on values multiplied by `scale`.
template <class F>
Tensor sum_terms(const Reducer& reducer, Term term, const F& finish) {
  const Array<double> sums = sum_scaled(reducer, term, 1);
  Tensor result = map<double, double>(
      Tensor::like(sums, sums.shape()), [finish](double total) { return finish(total, 1.0); }, sums);
  if (reducer.x.storage() != ElementType::kFloat64) return result;
  const Array<double> mended(result);
  for (const double scale : {0x1p-600, 0x1p600}) {
    const auto out_of_range = [=](double total) {
      return scale < 1 ? !std::isfinite(total) : term == Term::kSquare && total < 0x1p-900;
    };
    if (std::ranges::none_of(sums, out_of_range)) continue;
    const Array<double> again = sum_scaled(reducer, term, scale);
    for (int64_t i = 0; i < sums.size(); ++i) {
      if (out_of_range(sums[i])) mended[i] = finish(again[i], scale);
    }
  }
  return result;
}

void reduce_sum(Node& node, Term term) {
  const Reducer reducer(node);
  const auto unscaled = [term](double total, double scale) {
    return term == Term::kSquare ? total / scale / scale : total / scale;
  };
  const bool negates = term == Term::kMagnitude && is_signed(reducer.x.type());
  reducer.output_ring(sum_terms(reducer, term, unscaled), [&]() -> Tensor {
    return fold<uint64_t>(reducer.x, reducer.axes, Fold::kSum, [=](std::span<uint64_t> values) {
      if (term == Term::kValue) return;
      for (uint64_t& value : values) value *= term == Term::kSquare ? value : negates && value >> 63 ? -1 : 1;
    });
  });
}

template <class T>
void mean_of_integers(const Reducer& reducer, int64_t count) {
  require(count > 0 || element_count(reducer.shape) == 0, "the mean of integers over an empty axis is undefined");
  const __int128 low = lowest_integer(reducer.x.type());
  const __int128 high = largest_integer(reducer.x.type());
  std::atomic<bool> truncates = false;
  std::atomic<bool> overflows = false;
  reducer.node.output(reducer.by_lanes<T>([&](std::span<const T> lane) {
    const __int128 total = std::accumulate(lane.begin(), lane.end(), __int128{0});
    if (!truncates && total % count != 0) truncates = true;
    if (!overflows && (total < low || total > high)) overflows = true;
    return static_cast<T>(total / count);
  }));
  if (truncates) reducer.node.unspecified("a mean of integers is rounded toward zero");
  if (overflows) reducer.node.unspecified("the mean is exact, although the sum does not fit the type");
}

void reduce_mean(Node& node) {
  const Reducer reducer(node);
  int64_t count = 1;
  for (const int64_t axis : reducer.axes) count *= reducer.x.dim(axis);
  if (is_signed(reducer.x.type())) return mean_of_integers<int64_t>(reducer, count);
  if (!is_floating(reducer.x.type())) return mean_of_integers<uint64_t>(reducer, count);
  reducer.output_real(
      sum_terms(reducer, Term::kValue, [count](double total, double scale) { return total / count / scale; }));
  if (count == 0 && element_count(reducer.shape) > 0) node.unspecified("the mean over an empty axis is NaN");
}

void reduce_l2(Node& node) {
  const Reducer reducer(node);
  reducer.output_real(
      sum_terms(reducer, Term::kSquare, [](double total, double scale) { return std::sqrt(total) / scale; }));
}

void reduce_log_sum(Node& node) {
  const Reducer reducer(node);
  reducer.output_real(sum_terms(reducer, Term::kValue, [](double total, double scale) {
    return std::isinf(total / scale) ? math::log(total) - math::log(scale) : math::log(total / scale);
  }));
}

void reduce_log_sum_exp(Node& node) {
  const Reducer reducer(node);
  reducer.output_real(reducer.by_lanes<double>(log_sum_exp));
}

double product(std::span<const double> lane) {
  ScaledProduct running;
  for (const double factor : lane) running.multiply(factor);
  return running.value();
}

void reduce_prod(Node& node) {
  const Reducer reducer(node);
  reducer.output_ring(reducer.by_lanes<double>(product), [&] {
    return reducer.by_lanes<uint64_t>([](std::span<const uint64_t> lane) {
      return std::accumulate(lane.begin(), lane.end(), uint64_t{1}, std::multiplies());
    });
  });
}

void reduce_extreme(Node& node, Fold how) {
  const Reducer reducer(node);
  with_arithmetic(reducer.x.type(), [&]<class T>() {
    const Array<T> extremes = fold<T>(reducer.x, reducer.axes, how);
    if (extremes.size() < reducer.x.size() &&
        std::ranges::any_of(extremes, [](T value) { return std::isnan(value); })) {
      node.unspecified("the maximum or minimum of values that include NaN is NaN");
    }
    node.output(reducer.as_result(extremes));
  });
}

const Family kReduce("reduce", [](Registry& registry) {
  registry.add("ReduceSum", 1, [](Node& node) { reduce_sum(node, Term::kValue); });
  registry.add("ReduceL1", 1, [](Node& node) { reduce_sum(node, Term::kMagnitude); });
  registry.add("ReduceSumSquare", 1, [](Node& node) { reduce_sum(node, Term::kSquare); });
  registry.add("ReduceMean", 1, reduce_mean);
  registry.add("ReduceL2", 1, reduce_l2);
  registry.add("ReduceLogSum", 1, reduce_log_sum);
  registry.add("ReduceLogSumExp", 1, reduce_log_sum_exp);
  registry.add("ReduceProd", 1, reduce_prod);
  registry.add("ReduceMax", 1, [](Node& node) { reduce_extreme(node, Fold::kMaximum); });
  registry.add("ReduceMin", 1, [](Node& node) { reduce_extreme(node, Fold::kMinimum); });
  registry.declare({"ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceMean", "ReduceL2", "ReduceLogSum",
                    "ReduceLogSumExp", "ReduceProd"},
                   {.shapes = {1}});
  registry.declare({"ReduceMax", "ReduceMin"}, {.selects = {0}, .shapes = {1}});
});

}  // namespace
}  // namespace assay
