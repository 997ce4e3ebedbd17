#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/pooling/regions.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Zero for an empty bin.
double bin_maximum(const double* plane, int64_t width, Bin rows, Bin columns) {
  if (rows.begin >= rows.end || columns.begin >= columns.end) return 0;
  double greatest = -INFINITY;
  bool has_nan = false;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      greatest = std::max(greatest, plane[y * width + x]);
      has_nan |= std::isnan(plane[y * width + x]);
    }
  }
  return has_nan ? NAN : greatest;
}

void max_roi_pool(Node& node) {
  const Shape shape = pooled_regions_shape(node, 5, node.integers("pooled_shape"));
  Tensor result = Tensor::like(node.input(0), shape);
  if (result.size() == 0) return node.output(result);
  const Array<const double> x = widen<double>(node.input(0));
  const Array<const double> rois = widen<double>(rounded(node.input(1)));
  const int64_t plane = x.dim(2) * x.dim(3);

  std::atomic<bool> met_rounding = false;
  std::atomic<bool> met_nan = false;
  parallel_for(shape[0], 8 * result.size() / shape[0], [&](int64_t begin, int64_t end) {
    const Array<double> maxima(Shape{shape[1], shape[2], shape[3]});
    bool hangs_on_rounding = false;
    for (int64_t r = begin; r < end; ++r) {
      check_time();
      const double* roi = &rois[5 * r];
      const double* image = x.data() + image_of_region(roi[0], x.dim(0)) * shape[1] * plane;
      const std::vector<Bin> rows = split_axis(node, roi[2], roi[4], shape[2], x.dim(2), hangs_on_rounding);
      const std::vector<Bin> columns = split_axis(node, roi[1], roi[3], shape[3], x.dim(3), hangs_on_rounding);
      double* out = maxima.data();
      for (int64_t c = 0; c < shape[1]; ++c) {
        for (const Bin row : rows) {
          for (const Bin column : columns) *out++ = bin_maximum(image + c * plane, x.shape()[3], row, column);
        }
      }
      if (std::ranges::any_of(maxima, [](double value) { return std::isnan(value); })) met_nan = true;
      write(maxima.span(), result, r * maxima.size());
    }
    if (hangs_on_rounding) met_rounding = true;
  });
  if (met_rounding)
    node.unspecified(
        "a bin's edge lies exactly between two elements, so rounding decides which elements the bin includes");
  if (met_nan) node.unspecified("the maximum of a bin that holds NaN is NaN");
  node.output(result);
}

const Family kMaxRoiPool("pooling", [](Registry& registry) {
  registry.add("MaxRoiPool", 1, max_roi_pool);
  registry.declare({"MaxRoiPool"}, {.selects = {0}, .step = true});
});

}  // namespace
}  // namespace assay
