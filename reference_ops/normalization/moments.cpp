#include "reference_ops/normalization/moments.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

// `x` and `y` may be the same.
Moments plain_deviations(std::span<const double> x, std::span<double> y, Centre centre) {
  const auto count = static_cast<double>(x.size());
  const auto subtract = [y](std::span<const double> from, double amount) {
    vectorized([=] {
      for (size_t i = 0; i < y.size(); ++i) y[i] = from[i] - amount;
    });
  };
  double mean = centre == Centre::kMean ? sum(x) / count : 0;
  subtract(x, mean);
  if (centre == Centre::kMean && std::isfinite(mean)) {
    // What the mean's own rounding left behind, which counts where the spread is small beside it.
    const double rest = sum(y) / count;
    subtract(y, rest);
    mean += rest;
  }
  return {mean, sum_of_squares(y) / count};
}

}  // namespace

Moments deviations(std::span<const double> x, std::span<double> y, Centre centre, double epsilon) {
  const Moments plain = plain_deviations(x, y, centre);
  const bool underflows = plain.mean_square < 0x1p-900 && epsilon == 0;
  if (std::isfinite(plain.mean_square) && !underflows) return plain;
  const double largest = std::max(maximum(x), -minimum(x));
  if (!std::isfinite(largest) || (underflows && largest > 0x1p-300)) return plain;

  const double scale = underflows ? 0x1p600 : 0x1p-600;
  std::ranges::transform(x, y.begin(), [scale](double value) { return value * scale; });
  const Moments scaled = plain_deviations(y, y, centre);
  return {scaled.mean / scale, scaled.mean_square, scaled.mean_square == 0 ? 1 : scale};
}

Standardized standardize(std::span<const double> x, std::span<double> y, Centre centre, double epsilon) {
  const auto [mean, mean_square, scale] = deviations(x, y, centre, epsilon);
  const double inverse = 1 / std::sqrt(mean_square + epsilon * scale * scale);
  scale_and_shift(y, inverse, -0.0);
  return {mean, WideReal(mean_square) / scale / scale, inverse * scale};
}

void scale_and_shift(std::span<double> y, double scale, double bias) {
  if (can_undo_overflow(bias)) {
    for (double& value : y) value = static_cast<double>(WideReal(value) * scale + bias);
    return;
  }
  vectorized([=] {
    for (double& value : y) value = value * scale + bias;
  });
}

}  // namespace assay
