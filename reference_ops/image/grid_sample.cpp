#include <atomic>

#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/image/grid_axis.h"
#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kTilePositions = 512;
constexpr int64_t kTileChannels = 8;

// Calls `use(image, first position, samples)` on tiles of the grid, on several threads at once.
void for_each_tile(const Node& node, const std::vector<GridAxis>& axes,
                   FunctionRef<void(int64_t, int64_t, const WeightedSums&)> use) {
  const bool steps = axes.front().mode() == GridAxis::Mode::kNearest;
  const Array<const double> grid = widen<double>(steps ? rounded(node.input(1)) : node.input(1));
  const int64_t rank = std::ssize(axes);
  const int64_t positions = grid.size() / grid.dim(0) / rank;
  const int64_t tiles = ceil_divide(positions, kTilePositions);
  std::atomic<bool> met_nowhere = false;
  parallel_for(grid.dim(0) * tiles, std::min(positions, kTilePositions) * 4 * (8 + node.input(0).dim(1)),
               [&](int64_t begin, int64_t end) {
                 WeightedSums samples;
                 std::vector<WeightedSums::Term> terms;
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t image = i / tiles;
                   const int64_t first = i % tiles * kTilePositions;
                   samples.clear();
                   for (int64_t p = first; p < std::min(first + kTilePositions, positions); ++p) {
                     for (int64_t a = 0; a < rank; ++a) {
                       // The grid lists the innermost axis first.
                       const double x = axes[a].coordinate(grid[(image * positions + p) * rank + rank - 1 - a]);
                       if (std::isnan(x)) met_nowhere = true;
                       axes[a].terms_at(x, terms);
                       a == 0 ? samples.append(terms) : samples.extend_last(terms, axes[a].length());
                     }
                   }
                   use(image, first, samples);
                 }
               });
  if (met_nowhere)
    node.unspecified(
        "a grid coordinate that is NaN, or infinite with reflection padding, gives NaN, or 0 if the type has no NaN");
}

Tensor interpolate(const Node& node, const std::vector<GridAxis>& axes, const Tensor& input, Tensor result) {
  const Array<const double> x = widen<double>(input);
  const int64_t channels = x.dim(1);
  const int64_t plane = element_count(x.shape(), 2, x.rank());
  const int64_t positions = element_count(result.shape(), 2, result.rank());
  for_each_tile(node, axes, [&](int64_t image, int64_t first, const WeightedSums& samples) {
    double values[kTileChannels * kTilePositions];
    for (int64_t c = image * channels, end = c + channels; c < end; c += kTileChannels) {
      const int64_t count = std::min(kTileChannels, end - c);
      samples.apply(x.data() + c * plane, plane, count, values);
      for (int64_t k = 0; k < count; ++k) {
        write(std::span(values + k * samples.size(), samples.size()), result, (c + k) * positions + first);
      }
    }
  });
  return result;
}

// The nearest elements, of types that double does not hold.
Tensor pick(const Node& node, const std::vector<GridAxis>& axes, const Tensor& x, const Shape& shape) {
  const Array<int64_t> sources(shape);
  const int64_t channels = x.dim(1);
  const int64_t plane = element_count(x.shape(), 2, x.rank());
  const int64_t positions = element_count(shape, 2, x.rank());
  for_each_tile(node, axes, [&](int64_t image, int64_t first, const WeightedSums& samples) {
    for (int64_t c = image * channels; c < (image + 1) * channels; ++c) {
      for (int64_t p = 0; p < samples.size(); ++p) {
        const auto terms = samples.terms(p);
        sources[c * positions + first + p] = terms.empty() || terms[0].weight != 1 ? -1 : c * plane + terms[0].source;
      }
    }
  });
  Tensor result = Tensor::zeros(x.type(), shape);
  gather_runs(x, sources.span(), 1, result);
  return result;
}

// Weights that sum to a hair under 1 must not take a whole value down to the next.
double without_rounding_noise(double value) {
  const double whole = std::nearbyint(value);
  return std::fabs(value - whole) <= 0x1p-46 * std::max(1.0, std::fabs(whole)) ? whole : value;
}

Tensor interpolate_integers(const Node& node, const std::vector<GridAxis>& axes, const Tensor& x, const Shape& shape) {
  require(is_numeric(x.type()), "cannot interpolate between elements of type ", x.type());
  const Array<double> values(interpolate(node, axes, x, Tensor(x.type(), ElementType::kFloat64, shape)));
  for (double& value : values) value = std::isnan(value) ? 0 : without_rounding_noise(value);
  if (x.type() == ElementType::kBool) return rounded(values);
  const auto overshoots = [low = lowest_integer(x.type()) - 1.0, high = largest_integer(x.type()) + 1.0](double value) {
    return value <= low || value >= high;
  };
  if (std::ranges::any_of(values, overshoots))
    node.unspecified("an interpolated integer out of its type's range saturates");
  return saturated_integers(values, [](double value) { return std::trunc(value); });
}

void grid_sample(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& grid = node.input(1);
  const Shape input = spatial_shape(x);
  require(grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.dim(-1) == std::ssize(input), "a grid of shape ",
          grid.shape(), " does not fit an input of shape ", x.shape());
  if (node.version() < 20 && x.rank() != 4) node.deviation("an input whose rank is not 4 needs opset 20 or later");
  const Shape shape = joined({x.dim(0), x.dim(1)}, {grid.shape().begin() + 1, grid.shape().end() - 1});
  if (element_count(shape) == 0) return node.output(Tensor::like(x, shape));

  std::vector<GridAxis> axes;
  for (const int64_t length : input) axes.emplace_back(node, length);
  node.output(map_real_parts(x, [&](const Tensor& part, bool) {
    if (is_floating(part.type())) return interpolate(node, axes, part, node.allocate(part.type(), shape));
    return axes.front().mode() == GridAxis::Mode::kNearest ? pick(node, axes, part, shape)
                                                           : interpolate_integers(node, axes, part, shape);
  }));
}

bool takes_nearest(const Node& node) { return node.string_or("mode", "linear") == "nearest"; }

const Family kGridSample("sampling", [](Registry& registry) {
  registry.add("GridSample", 16, grid_sample);
  registry.declare({"GridSample"}, {.step = takes_nearest});
});

}  // namespace
}  // namespace assay
