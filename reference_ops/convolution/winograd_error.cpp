// Winograd's method transforms a tile of the input and the weights, multiplies them, adds up the channels, and
// transforms back. Large terms cancel in that last step, so an element errs by a share of every weight times the
// largest input in its tile, even where its own window holds only zeros.
#include "reference_ops/convolution/winograd_error.h"

#include "reference_ops/bounds/terms.h"
#include "reference_ops/convolution/conv.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/matrices/convolve.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/windows/window_fold.h"

namespace assay {
namespace {

using namespace bound_terms;

// The longest tile in use, as in F(6, 3), F(4, 5) and F(2, 7). Longer ones lose too many digits.
constexpr int64_t kTile = 8;
// How many times the transforms magnify a rounding error, as a root mean square. It is 6 for F(4x4, 3x3) and 14 for
// F(6x6, 3x3) at the points 0, 1, 2 and 1/2 of either sign, and about 40 along one axis with 3 in place of 1/2.
constexpr double kGain = 48;
constexpr double kGainOfThirdAxis = 3;
// The same for the roundings of a sum over equal channels, which all go one way.
constexpr double kGainOfEqualChannels = 3;
// With this many channels, adding them up errs as much as the transforms do.
constexpr double kChannelsPerTransform = 64;
// Elements at a tile's corners err several times as much as the others.
constexpr double kWorstOverTypical = 12;
// How many times an input's size its transform may be.
constexpr double kGrowth = 256;

// For whole models. On white noise, F(4x4, 3x3) errs some three times as much as a direct sum in the worst of the usual
// orders, and more with few terms; a model's margin covers the rest.
constexpr double kNoiseGain = 2.2;
constexpr double kNoiseGainOfTransforms = 72;
// An element beside larger ones errs by this share of the mean in its plane, even if its own window holds only zeros.
constexpr double kSpilledShare = 0.75;
constexpr int64_t kRoughnessSamples = 1 << 14;

int64_t filtered_axes(const Window& window) {
  return std::ranges::count_if(window.axes, [](const Window::Axis& axis) { return axis.kernel > 1; });
}

bool suits_winograd(const Window& window) {
  const auto suits = [](const Window::Axis& axis) { return axis.stride == 1 && axis.kernel < kTile; };
  return filtered_axes(window) > 0 && std::ranges::all_of(window.axes, suits);
}

// For each channel and output position, the largest square among the inputs that can share a tile with it.
Tensor tile_peaks(const ErrorBudget& budget, Window window) {
  for (Window::Axis& axis : window.axes) {
    const int64_t beyond = axis.kernel > 1 ? kTile - axis.kernel : 0;
    axis.kernel += 2 * beyond;
    axis.pad_begin += beyond * axis.dilation;
    axis.pad_end += beyond * axis.dilation;
  }
  const auto square = [limit = budget.sum_overflow() / kGrowth](double x) {
    return std::fabs(x) <= limit ? x * x : kNoDemand;
  };
  const Tensor squares = each(square, budget.input(0));
  const WindowFold tiles(window);
  const Shape shape = joined({squares.dim(0), squares.dim(1)}, window.output_shape());
  return map_lanes<double, double>(Tensor(ElementType::kFloat64, shape), squares,
                                   Lanes(squares.shape(), 2, squares.rank()),
                                   [&](int64_t, std::span<const double> plane, std::span<double> out) {
                                     tiles.maximum(plane, out);
                                     for (double& peak : out) peak = std::max(peak, 0.0);
                                   });
}

// For each map, the typical error in units of the root of its terms' squares. `filters` is [maps, channels, taps].
Tensor gains_of(const Tensor& filters, int64_t axes) {
  const auto gain = [channels = static_cast<double>(filters.dim(1)), axes](double of_sums, double of_weights) {
    // 1 if all channels have the same weights, and about 1 / channels if they are unrelated.
    const double likeness = of_weights > 0 ? of_sums / (channels * of_weights) : 0;
    const double of_equals = kGainOfEqualChannels * likeness * likeness * channels * std::sqrt(channels);
    return (axes > 2 ? kGainOfThirdAxis : 1) * (kGain * std::sqrt(1 + channels / kChannelsPerTransform) + of_equals);
  };
  return each(gain, total_of_squares(total(filters, {1}), {2}), total_of_squares(filters, {1, 2}));
}

// 1 for white noise and 0 for a constant: how much of the input differs between neighbours along the last axis.
double roughness(const Array<const double>& x) {
  double differences = 0;
  double squares = 0;
  const int64_t stride = x.size() / kRoughnessSamples | 1;
  for (int64_t i = 0; i + 1 < x.size(); i += stride) {
    if (!std::isfinite(x[i] - x[i + 1])) continue;
    differences += (x[i] - x[i + 1]) * (x[i] - x[i + 1]);
    squares += x[i] * x[i] + x[i + 1] * x[i + 1];
  }
  return squares > 0 && squares < HUGE_VAL ? std::min(1.0, differences / squares) : 1;
}

// The transforms magnify the errors of what varies within a tile, and spread them over it.
void widen_noise(ErrorBudget& budget, int64_t terms) {
  const Array<double>& noise = budget.allowed();
  const double gain = std::max(1.0, (kNoiseGain + kNoiseGainOfTransforms / std::max<int64_t>(terms, 27)) *
                                        std::sqrt(roughness(budget.input(0))));
  const int64_t plane = element_count(noise.shape(), 2, noise.rank());
  parallel_for(noise.size() / plane, plane, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const std::span<double> deviations = noise.span(i * plane, plane);
      double total = 0;
      for (const double deviation : deviations) total += deviation < kNoDemand ? deviation : 0;
      for (double& deviation : deviations) deviation = gain * std::max(deviation, kSpilledShare * total / plane);
    }
  });
}

}  // namespace

void allow_winograd(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor w = budget.input(1);
  const auto [window, groups, shape] = conv_geometry(node, node.input(0), w, nullptr);
  if (!suits_winograd(window) || node.input(0).size() == 0 || element_count(shape) == 0) return;
  if (budget.estimates_noise()) return widen_noise(budget, w.size() / w.dim(0));

  const Shape ones(window.axes.size(), 1);
  const Tensor filters = w.reshaped({w.dim(0), w.dim(1), element_count(window.kernel_shape())});
  Window pointwise;
  for (const int64_t length : window.output_shape()) pointwise.axes.push_back({length, 1, 1, 1, 0, 0, length});
  const Tensor squares =
      convolve(Tensor(ElementType::kFloat64, shape), tile_peaks(budget, window),
               total_of_squares(filters, {2}).reshaped(joined({w.dim(0), w.dim(1)}, ones)), nullptr, pointwise, groups);
  const auto error = [u = std::max(budget.unit(), budget.sum_unit()), limit = budget.sum_overflow()](double q,
                                                                                                     double gain) {
    return kGain * std::sqrt(q) <= limit ? u * gain * std::sqrt(q) : kNoDemand;
  };
  const Tensor typical =
      each(error, squares, gains_of(filters, filtered_axes(window)).reshaped(joined({w.dim(0)}, ones)));
  budget.allow(0, each([](double usual) { return kWorstOverTypical * usual; }, typical), typical);
}

}  // namespace assay
