#include <algorithm>
#include <cmath>

#include "reference_ops/core/registry.h"
#include "reference_ops/normalization/parameters.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

struct LocalResponse {
  int64_t before, after;  // the channels that the window reaches on each side
  double bias, weight;
  std::vector<double> beta;  // once for each channel

  // out = (bias + weight * square_sum) ^ beta, as if the input and the root of the bias were multiplied by `scale`.
  void divisors(std::span<const double> x, double scale, std::span<double> out) const {
    const int64_t count = std::ssize(x);
    const int64_t window = before + 1 + after;
    std::vector<double> runs(count + window);
    vectorized([&] {
      for (int64_t c = 0; c < count; ++c) runs[before + c] = (x[c] * scale) * (x[c] * scale);
      std::ranges::fill(out, 0);
      // `runs` holds sums of 1, 2, 4, ... neighbouring squares in turn, and the window's binary digits pick among them.
      for (int64_t length = 1, done = 0; length <= window; length *= 2) {
        if ((window & length) != 0) {
          for (int64_t c = 0; c < count; ++c) out[c] += runs[done + c];
          done += length;
        }
        for (int64_t i = 0; i + length < count + window; ++i) runs[i] += runs[i + length];
      }
      for (double& value : out) value = bias * scale * scale + weight * value;
    });
    math::pow(out.data(), beta.data(), out.data(), count);
  }

  void operator()(int64_t, std::span<const double> x, std::span<double> y) const {
    constexpr double kShrink = 0x1p-600;
    divisors(x, 1, y);
    std::vector<double> shrunk;
    if (std::isinf(maximum(y)) && beta[0] > 0) {
      shrunk.resize(x.size());
      divisors(x, kShrink, shrunk);
    }
    for (size_t c = 0; c < x.size(); ++c) {
      if (shrunk.empty() || !std::isinf(y[c]) || !std::isnormal(shrunk[c])) {
        y[c] = x[c] / y[c];
      } else {
        const double undo = math::pow(kShrink, beta[c]);
        y[c] = x[c] * undo / shrunk[c] * undo;
      }
    }
  }
};

void lrn(Node& node) {
  const Tensor& x = floating_input(node, 2);
  const int64_t size = node.integer("size");
  require(size > 0, "attribute 'size' is ", size, ", but must be positive");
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
