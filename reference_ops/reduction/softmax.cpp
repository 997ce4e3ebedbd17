#include "reference_ops/reduction/softmax.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/extreme_position.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

constexpr size_t kBlock = 1024;

// y = e^(x - top), for at most a block. The subtraction's rounding error, which the exponential would magnify by up to
// 745, is put back afterwards.
void shifted_exp(std::span<const double> x, double top, double* y) {
  alignas(64) std::array<double, kBlock> lost;
  vectorized([x, top, y, &lost] {
    for (size_t i = 0; i < x.size(); ++i) {
      const double difference = x[i] - top;
      const double from_top = difference - x[i];
      const double error = (x[i] - (difference - from_top)) - (top + from_top);
      lost[i] = std::fabs(error) < 1 ? error : 0;
      y[i] = difference;
    }
  });
  math::exp(y, y, std::ssize(x));
  vectorized([count = x.size(), y, &lost] {
    for (size_t i = 0; i < count; ++i) y[i] += y[i] * lost[i];
  });
}

// log(sum(e^(x - top))). The greatest term is 1, and stays out of the sum so that it cannot swamp the others.
double log_of_shifted_sum(std::span<const double> x, double top) {
  if (!std::isfinite(top)) return std::nan("");
  const size_t greatest = std::ranges::find(x, top) - x.begin();
  alignas(64) std::array<double, kBlock> terms;
  double others = 0;
  for (size_t first = 0; first < x.size(); first += kBlock) {
    const size_t count = std::min(kBlock, x.size() - first);
    shifted_exp(x.subspan(first, count), top, terms.data());
    if (greatest - first < count) terms[greatest - first] = 0;
    others += sum(std::span(terms).first(count));
  }
  return math::log1p(others);
}

template <class F>
void along_axis(Node& node, const F& formula) {
  const Tensor& x = floating_input(node);
  node.output(
      map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, softmax_lanes(node),
                                [&](int64_t, std::span<const double> in, std::span<double> out) { formula(in, out); }));
}

void hardmax(Node& node) {
  std::atomic<bool> met_nan = false;
  along_axis(node, [&](std::span<const double> x, std::span<double> y) {
    const int64_t position = extreme_position(x, Extreme::kGreatest, Tie::kFirst);
    std::ranges::fill(y, 0);
    y[position] = 1;
    if (std::isnan(x[position])) met_nan = true;
  });
  if (met_nan) node.unspecified("NaN counts as the greatest value");
}

const Family kSoftmax("softmax", [](Registry& registry) {
  registry.add("Softmax", 1, [](Node& node) { along_axis(node, softmax_lane); });
  registry.add("LogSoftmax", 1, [](Node& node) { along_axis(node, log_softmax_lane); });
  registry.add("Hardmax", 1, hardmax);
  registry.declare({"Hardmax"}, {.step = true});
});

}  // namespace

Lanes softmax_lanes(const Node& node) {
  const Tensor& x = node.input(0);
  if (x.rank() == 0) {
    node.deviation("the input is a scalar, taken as one row of one element");
    return {x.shape(), 0, 0};
  }
  const int64_t given = node.integer("axis");
  const bool flattens = node.version() < 13;
  const int64_t axis = flattens && given == x.rank() ? given : normalize_axis(given, x.rank());
  return {x.shape(), axis, flattens ? x.rank() : axis + 1};
}

void softmax_lane(std::span<const double> x, std::span<double> y) {
  const double top = maximum(x);
  for (size_t first = 0; first < x.size(); first += kBlock) {
    shifted_exp(x.subspan(first, std::min(kBlock, x.size() - first)), top, &y[first]);
  }
  vectorized([y, total = sum(y)] {
    for (double& value : y) value /= total;
  });
}

void log_softmax_lane(std::span<const double> x, std::span<double> y) {
  const double top = maximum(x);
  vectorized([x, y, top, rest = log_of_shifted_sum(x, top)] {
    for (size_t i = 0; i < x.size(); ++i) y[i] = (x[i] - top) - rest;
  });
}

double log_sum_exp(std::span<const double> x) {
  const double top = maximum(x);
  return std::isfinite(top) ? top + log_of_shifted_sum(x, top) : top;
}

}  // namespace assay
