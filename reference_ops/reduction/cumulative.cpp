#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/scaled_product.h"
#include "reference_ops/reduction/wrapping.h"

namespace assay {
namespace {

// Each `scan` gives the running results of `x` in `y`, which may be the same.

// Carries what each addition rounds away, so that the error does not grow with the length.
struct RunningSum {
  static constexpr double kEmpty = 0;

  static void scan(std::span<const double> x, std::span<double> y) {
    constexpr size_t kBlock = 256;
    std::array<double, kBlock + 1> totals;
    std::array<double, kBlock> errors;
    double total = -0.0;
    double lost = 0;
    for (size_t first = 0; first < x.size(); first += kBlock) {
      const size_t count = std::min(kBlock, x.size() - first);
      totals[0] = total;
      for (size_t i = 0; i < count; ++i) totals[i + 1] = total += x[first + i];
      // Apart from the additions, which wait for each other, this runs on vectors.
      const bool exact = vectorized([&totals, &errors, terms = &x[first], count] {
        int64_t inexact = 0;
        for (size_t i = 0; i < count; ++i) {
          const double from_term = totals[i + 1] - totals[i];
          errors[i] = (totals[i] - (totals[i + 1] - from_term)) + (terms[i] - from_term);
          inexact += errors[i] != 0 ? 1 : 0;
        }
        return inexact == 0;
      });
      std::copy_n(&totals[1], count, &y[first]);
      if (exact && lost == 0) continue;
      for (size_t i = 0; i < count; ++i) {
        lost += errors[i];
        if (lost != 0 && std::isfinite(lost)) y[first + i] += lost;
      }
    }
  }
};

struct RunningProduct {
  static constexpr double kEmpty = 1;

  static void scan(std::span<const double> x, std::span<double> y) {
    ScaledProduct product;
    for (size_t i = 0; i < x.size(); ++i) {
      product.multiply(x[i]);
      y[i] = product.value();
    }
  }
};

template <class Operation, uint64_t kIdentity>
struct RunningInteger {
  static constexpr uint64_t kEmpty = kIdentity;

  static void scan(std::span<const uint64_t> x, std::span<uint64_t> y) {
    std::partial_sum(x.begin(), x.end(), y.begin(), Operation());
  }
};

template <class Running>
Tensor accumulate(const Node& node, Tensor result, const Lanes& lanes) {
  using T = std::remove_const_t<decltype(Running::kEmpty)>;
  const bool exclusive = node.flag("exclusive");
  const bool reverse = node.flag("reverse");
  const auto scan = [=](int64_t, std::span<const T> x, std::span<T> y) {
    if (reverse) std::ranges::reverse_copy(x, y.begin());
    Running::scan(reverse ? y : x, y);
    if (exclusive) {
      std::shift_right(y.begin(), y.end(), 1);
      y[0] = Running::kEmpty;
    }
    if (reverse) std::ranges::reverse(y);
  };
  return map_lanes<T, T>(std::move(result), node.input(0), lanes, scan);
}

template <class Real, class Integer>
void cumulative(Node& node) {
  const Tensor& x = node.input(0);
  const Lanes lanes(x.shape(), normalize_axis(node.input_integer(1), x.rank()));
  if (is_floating(x.type())) return node.output(accumulate<Real>(node, node.allocate(x.type(), x.shape()), lanes));
  const Tensor exact = accumulate<Integer>(node, Tensor(x.type(), x.shape()), lanes);
  note_if_wrapped(node, exact, accumulate<Real>(node, Tensor(ElementType::kFloat64, x.shape()), lanes));
  node.output(exact);
}

// A prefix is held as its greatest value and the sum of e^(x - greatest) over its other values. So nothing overflows,
// and terms far below the greatest still count where that is 0.
void log_cum_sum_exp_of_lane(std::span<const double> x, std::span<double> y) {
  double greatest = -HUGE_VAL;
  for (size_t i = 0; i < x.size(); ++i) {
    y[i] = x[i] == greatest ? 0 : -std::fabs(x[i] - greatest);
    greatest = std::max(greatest, x[i]);
  }
  math::exp(y.data(), y.data(), std::ssize(y));
  greatest = -HUGE_VAL;
  double others = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    y[i] = others = x[i] > greatest ? (others + 1) * y[i] : others + y[i];
    greatest = std::max(greatest, x[i]);
  }
  math::log1p(y.data(), y.data(), std::ssize(y));
  greatest = -HUGE_VAL;
  for (size_t i = 0; i < x.size(); ++i) y[i] += greatest = std::max(greatest, x[i]);
}

void log_cum_sum_exp(Node& node) {
  const Tensor& x = node.input(0);
  if (!is_floating(x.type())) unsupported("the input is ", x.type(), ", not a floating-point type");
  const Lanes lanes(x.shape(), normalize_axis(node.integer("axis"), x.rank()));
  const auto of_lane = [](int64_t, std::span<const double> in, std::span<double> y) { log_cum_sum_exp_of_lane(in, y); };
  node.output(map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, lanes, of_lane));
}

const Family kCumulative("cumulative", [](Registry& registry) {
  registry.add("CumSum", 11, cumulative<RunningSum, RunningInteger<std::plus<>, 0>>);
  registry.add("LogCumSumExp", 29, log_cum_sum_exp);
  registry.add("CumProd", 26, cumulative<RunningProduct, RunningInteger<std::multiplies<>, 1>>);
  registry.declare({"CumSum", "CumProd"}, {.shapes = {1}});
});

}  // namespace
}  // namespace assay
