#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Where the centres of an axis's elements lie between -1 and 1.
Array<double> centres(const Node& node, int64_t length) {
  const int64_t span = node.flag("align_corners") ? length - 1 : length;
  const Array<double> positions(Shape{length});
  constexpr double kLonePositions[] = {0, -1, 1};
  if (span == 0 && length > 0)
    positions[0] = kLonePositions[node.reading(3, "with 'align_corners', an axis of length 1 has the coordinate 0")];
  for (int64_t i = 0; span > 0 && i < length; ++i) positions[i] = (2.0 * i + 1 - length) / span;
  return positions;
}

void affine_grid(Node& node) {
  const Array<const double> theta = widen<double>(node.input(0));
  const Ints size = node.input_integers(1);
  const int64_t rank = std::ssize(size) - 2;
  require(rank == 2 || rank == 3, "'size' is ", size, ", but needs 4 or 5 values");
  require(theta.shape() == Shape{size[0], rank, rank + 1}, "'theta' of shape ", theta.shape(), " does not fit size ",
          size);
  const Shape rows = joined({size[0]}, {size.begin() + 2, size.end() - 1});
  const int64_t width = size.back();
  Tensor grid = node.allocate(theta.type(), joined(rows, {width, rank}));
  if (grid.size() == 0) return node.output(grid);

  // Coordinates are listed from the innermost axis: x, y, z.
  std::vector<Array<double>> axes;
  axes.reserve(rank);
  for (int64_t k = 0; k < rank; ++k) axes.push_back(centres(node, size[rank + 1 - k]));
  parallel_for(element_count(rows), width * rank, [&](int64_t begin, int64_t end) {
    const Array<double> line(Shape{width, rank});
    Ints row = unravel(begin, rows);
    for (int64_t r = begin; r < end; ++r, advance(row, rows)) {
      for (int64_t j = 0; j < rank; ++j) {
        const double* coefficients = &theta[(row[0] * rank + j) * (rank + 1)];
        double rest = coefficients[rank];
        for (int64_t k = 1; k < rank; ++k) rest += coefficients[k] * axes[k][row[rank - k]];
        for (int64_t i = 0; i < width; ++i) line[i * rank + j] = coefficients[0] * axes[0][i] + rest;
      }
      write(line.span(), grid, r * line.size());
    }
  });
  node.output(grid);
}

const Family kAffineGrid("sampling", [](Registry& registry) {
  registry.add("AffineGrid", 20, affine_grid);
  registry.declare({"AffineGrid"}, {.shapes = {1}});
});

}  // namespace
}  // namespace assay
