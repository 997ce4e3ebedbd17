#include <algorithm>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/functions/wide_real.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

struct LocalResponse {
  int64_t before, after;  // the channels that the window reaches on each side
  double bias, weight;
  std::vector<double> beta;  // once for each channel

  // The sum of the squares in each channel's window, as if the input were multiplied by `scale`.
  std::vector<double> square_sums(std::span<const double> x, double scale) const {
    const int64_t count = std::ssize(x);
    const int64_t window = before + 1 + after;
    std::vector<double> runs(count + window);
    std::vector<double> sums(count);
    vectorized([&] {
      for (int64_t c = 0; c < count; ++c) runs[before + c] = (x[c] * scale) * (x[c] * scale);
      // `runs` holds sums of 1, 2, 4, ... neighbouring squares in turn, and the window's binary digits pick among them.
      for (int64_t length = 1, done = 0; length <= window; length *= 2) {
        if ((window & length) != 0) {
          for (int64_t c = 0; c < count; ++c) sums[c] += runs[done + c];
          done += length;
        }
        for (int64_t i = 0; i + length < count + window; ++i) runs[i] += runs[i + length];
      }
    });
    return sums;
  }

  void operator()(int64_t, std::span<const double> x, std::span<double> y) const {
    constexpr int kShift = 600;
    constexpr double kLeastExactSum = 0x1p-800;
    const std::vector<double> sums = square_sums(x, 1);
    for (size_t c = 0; c < x.size(); ++c) y[c] = bias + weight * sums[c];
    math::pow(y.data(), beta.data(), y.data(), std::ssize(y));
    std::vector<double> shrunk;
    std::vector<double> grown;
    for (size_t c = 0; c < x.size(); ++c) {
      const bool underflows = sums[c] < kLeastExactSum && bias == 0;
      if (std::isnormal(y[c]) && !underflows && !std::isinf(sums[c])) {
        y[c] = x[c] / y[c];
        continue;
      }
      WideReal sum = sums[c];
      if (underflows || std::isinf(sums[c])) {
        const int shift = underflows ? kShift : -kShift;
        std::vector<double>& scaled = underflows ? grown : shrunk;
        if (scaled.empty()) scaled = square_sums(x, std::ldexp(1, shift));
        sum = WideReal(scaled[c], -2 * shift);
      }
      y[c] = static_cast<double>(x[c] / (bias + weight * sum).pow(beta[c]));
    }
  }
};

void lrn(Node& node) {
  const Tensor& x = floating_input(node, 2);
  const int64_t size = positive_integer(node, "size");
  const int64_t channels = x.size() > 0 ? x.dim(1) : 0;
  const LocalResponse response = {.before = std::min((size - 1) / 2, channels),
                                  .after = std::min(size / 2, channels),
                                  .bias = node.real("bias"),
                                  .weight = node.real("alpha") / size,
                                  .beta = std::vector(channels, node.real("beta"))};
  node.output(map_lanes<double, double>(node.allocate(x.type(), x.shape()), x, Lanes(x.shape(), 1), response));
}

const Family kLocalResponse("normalization", [](Registry& registry) { registry.add("LRN", 1, lrn); });

}  // namespace
}  // namespace assay
