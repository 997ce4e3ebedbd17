// Winograd's method transforms a tile of the input and the weights, multiplies them, adds up the channels, and
// transforms back. Large terms cancel in that last step, so an element errs by a share of every weight times the
// largest input in its tile, even where its own window holds only zeros.
#include "reference_ops/convolution/winograd_error.h"

#include "reference_ops/bounds/terms.h"
#include "reference_ops/convolution/conv.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/matrices/convolve.h"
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

}  // namespace

void allow_winograd(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor w = budget.input(1);
  const auto [window, groups, shape] = conv_geometry(node, node.input(0), w, nullptr);
  if (!suits_winograd(window) || node.input(0).size() == 0 || element_count(shape) == 0) return;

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
