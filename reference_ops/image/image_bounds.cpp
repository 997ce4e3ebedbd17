#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/image/codecs/codecs.h"
#include "reference_ops/image/grid_axis.h"
#include "reference_ops/image/non_max_suppression.h"
#include "reference_ops/interpolation/interpolation_error.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

void grid_sample(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  Shape shape = node.result(0).tensor().shape();
  if (element_count(shape) == 0) return;
  shape[1] = 1;
  const int64_t rank = x.rank() - 2;
  const Array<const double> grid = budget.input(1);
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(1);
  // Coordinates are worked out in the grid's type, or in the input's.
  const double unit = grid.type() == ElementType::kFloat64 ? budget.unit() : std::max(0x1p-24, budget.sum_unit());
  const bool reflects = node.string("padding_mode") == "reflection";
  const GridAxis::Mode mode = GridAxis(node, x.dim(2)).mode();

  const Array<double> displacement(shape);
  const Array<double> near_a_step(shape);
  for (int64_t a = 0; a < rank; ++a) {
    const GridAxis axis(node, x.dim(2 + a));
    for (int64_t p = 0, i = rank - 1 - a; p < displacement.size(); ++p, i += rank) {
      const double unsure = uncertainty ? (*uncertainty)[i] : 0;
      const double error = (axis.length() + 1) * (4 * unit * (std::fabs(grid[i]) + 1) + unsure / 2);
      displacement[p] += error;
      // The text settles an exact tie, but not whether it is reflected first.
      const bool is_exact = unsure == 0 && is_round(grid[i]) && !(reflects && std::fabs(grid[i]) > 1);
      const bool is_clear = std::fabs(std::remainder(axis.coordinate(grid[i]) + 0.5, 1)) > error;
      if (!is_exact && !is_clear) near_a_step[p] = 1;
    }
  }
  if (mode == GridAxis::Mode::kNearest) {
    budget.uncertainty(0);
    budget.lift_demand(for_each_part(budget, near_a_step));
    // The text has integers computed as floating point.
    if (is_integer(x.type())) allow_integers_as_reals(budget);
  } else {
    const Filter filter =
        mode == GridAxis::Mode::kCubic ? Filter::cubic(rank, GridAxis::kCubicCoefficient) : Filter::linear(rank);
    allow_interpolation(budget, filter, displacement, spatial_axes(x));
  }
  budget.covers_unspecified();
}

void affine_grid(ErrorBudget& budget) {
  const Array<const double> theta = budget.input(0);
  const Shape& shape = budget.node().result(0).tensor().shape();
  const int64_t rank = shape.back();
  // The positions, none past 1, may have been reached by adding up steps.
  const double steps = 8.0 + *std::max_element(shape.begin() + 1, shape.end() - 1);
  // The function body rounds them to the operands' type.
  const double share = budget.unit() * steps + rounding_unit(theta.type()) + budget.sum_unit() * rank;
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(0);
  const Array<double> worst(joined(joined({shape[0]}, Shape(rank, 1)), {rank}));
  for (int64_t i = 0; i < theta.size(); ++i) {
    const double size = std::fabs(theta[i]);
    worst[i / (rank + 1)] += size * (rank + 1) > budget.overflow() ? INFINITY : share * size;
    if (uncertainty) worst[i / (rank + 1)] += (*uncertainty)[i];
  }
  budget.allow(0, worst);
}

// Rows are right if they are what the selection gives when ties are settled in their own order.
OutputCheck some_order_of_ties(const Suppression& suppression, double error) {
  return [=](const std::vector<Value>& outputs) -> std::optional<std::string> {
    if (!outputs[0].present()) return std::nullopt;
    const Ints rows = to_integers(outputs[0].tensor());
    const Shape& shape = suppression.score_shape();
    Ints precedence(element_count(shape), std::ssize(rows));
    for (int64_t i = 0; i < std::ssize(rows); i += 3) {
      const Ints row(rows.begin() + i, rows.begin() + i + 3);
      if (!std::ranges::equal(row, shape, [](int64_t index, int64_t size) { return index >= 0 && index < size; }))
        return text("the row ", row, " has an index that is out of range");
      precedence[offset_of(row, row_major_strides(shape))] = i;
    }
    for (const double shift : {0.0, error, -error}) {
      if (suppression.select(precedence, shift).rows == rows) return std::nullopt;
    }
    return "no order of the boxes with equal scores gives this selection";
  };
}

// One changed decision moves every later row, so the demand is all or nothing.
void non_max_suppression(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Array<const double> boxes = budget.input(0);
  const bool centred = node.flag("center_point_box");
  double cancellation = 1;
  bool areas_fit = true;
  for (int64_t box = 0; box < boxes.size(); box += 4) {
    for (const int64_t i : {box, box + 1}) {
      const double side = std::fabs(centred ? boxes[i + 2] : boxes[i + 2] - boxes[i]);
      if (side == 0) continue;
      areas_fit &= side > 0x1p-50 && side < 0x1p62;
      if (centred) cancellation = std::max(cancellation, std::fabs(boxes[i]) / side);
    }
  }
  bool is_certain = true;
  for (int i = 0; i < node.input_count(); ++i) is_certain &= !budget.uncertainty(i);
  const double error = 16 * budget.unit() * cancellation;
  const Suppression suppression(node);
  const Suppression::Selection ours = suppression.select();
  const auto hangs_on = [&](double shift) { return suppression.select({}, shift).rows != ours.rows; };
  if (!is_certain || !areas_fit || suppression.has_odd_values() || hangs_on(error) || hangs_on(-error))
    return budget.allow_anything(0);
  budget.covers_unspecified();
  if (!ours.met_tie || budget.estimates_noise()) return;
  ours.ties_overlap ? budget.allow_anything(0)
                    : budget.lift_demand(make_tensor<double>(ElementType::kFloat64, {3}, {0, 0, 1}));
  budget.demand(some_order_of_ties(suppression, error));
}

// For each pixel, how widely any channel less the luma ranges among the pixels that its colour may be drawn from.
Array<double> chroma_ranges(const Picture& picture) {
  const Array<const double> rgb = widen<double>(picture.pixels);
  const int64_t height = rgb.dim(0), width = rgb.dim(1), reach = picture.chroma_step;
  const Array<double> ranges(Shape{height, width, 1});
  for (int64_t i = 0; i < rgb.size(); ++i) {
    const int64_t pixel = i / 3, row = pixel / width, column = pixel % width;
    double least = INFINITY, most = -INFINITY;
    for (int64_t y = std::max<int64_t>(row - reach, 0); y <= std::min(row + reach, height - 1); ++y) {
      for (int64_t x = std::max<int64_t>(column - reach, 0); x <= std::min(column + reach, width - 1); ++x) {
        const double* near = &rgb[3 * (y * width + x)];
        const double chroma = near[i % 3] - (0.299 * near[0] + 0.587 * near[1] + 0.114 * near[2]);
        least = std::min(least, chroma);
        most = std::max(most, chroma);
      }
    }
    // Clipping to 0..255 hides a part of the range.
    ranges[pixel] = std::max(ranges[pixel], 2 * (most - least));
  }
  return ranges;
}

void image_decoder(ErrorBudget& budget) {
  if (budget.met_unspecified()) return;
  const Tensor& stream = budget.node().input(0);
  const Picture picture =
      decode_image({reinterpret_cast<const char*>(stream.bytes()), static_cast<size_t>(stream.size())});
  const bool mixes_colours = budget.node().result(0).tensor().dim(2) < picture.pixels.dim(2);
  const double leeway = picture.leeway + (mixes_colours ? 1 : 0);
  if (leeway > 0) budget.allow(0, make_scalar(ElementType::kFloat64, leeway));
  if (picture.chroma_step > 1 && picture.pixels.dim(2) == 3) budget.allow(0, chroma_ranges(picture));
}

const BoundRules kImage([](BoundRules& rules) {
  rules.add({"GridSample"}, grid_sample);
  rules.add({"AffineGrid"}, affine_grid);
  rules.add({"NonMaxSuppression"}, non_max_suppression);
  rules.add({"ImageDecoder"}, image_decoder);
});

}  // namespace
}  // namespace assay
