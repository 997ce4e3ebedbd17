#include "reference_ops/pooling/regions.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/base/memory.h"
#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

Shape pooled_regions_shape(const Node& node, int64_t columns, const Ints& bins) {
  const Tensor& x = node.input(0);
  const Tensor& rois = node.input(1);
  if (!is_floating(x.type())) unsupported("cannot pool elements of type ", x.type());
  require(x.rank() == 4, "the input has shape ", x.shape(), ", but needs 4 axes");
  require(rois.rank() == 2 && rois.dim(1) == columns, "'rois' has shape ", rois.shape(), ", but needs ", columns,
          " columns");
  require(bins.size() == 2 && std::ranges::min(bins) > 0, "the pooled shape ", bins, " must be two positive numbers");
  const Array<const double> coordinates = widen<double>(rounded(rois));
  for (const double value : coordinates) {
    require(std::isfinite(value * node.real("spatial_scale")), "the coordinate ", value,
            " times 'spatial_scale' is not finite");
  }
  return joined({rois.dim(0), x.dim(1)}, bins);
}

int64_t image_of_region(double index, int64_t images) {
  require(index >= 0 && index < images && index == std::floor(index), "batch index ", index,
          " is not a valid index into a batch of ", images);
  return static_cast<int64_t>(index);
}

std::vector<Bin> split_axis(const Node& node, double from, double to, int64_t count, int64_t length,
                            bool& hangs_on_rounding) {
  const auto step = [type = node.input(1).type()](double value) { return step_rounded(type, value); };
  const double first = std::round(step(from * node.real("spatial_scale")));
  const double extent = std::max(std::round(step(to * node.real("spatial_scale"))) - first + 1, 1.0);
  require(std::isfinite(extent * count), "the region from ", from, " to ", to, " is too long");
  const auto bin = [&](double begin, double end) {
    const auto inside = [&](double offset) {
      return static_cast<int64_t>(std::clamp(first + offset, 0.0, 1.0 * length));
    };
    return Bin{inside(std::floor(begin)), inside(std::ceil(end))};
  };
  const double size = step(extent / count);
  check_memory(count, sizeof(Bin));
  std::vector<Bin> bins;
  for (int64_t i = 0; i < count; ++i) {
    bins.push_back(bin(step(i * size), step((i + 1) * size)));
    hangs_on_rounding |= bins.back() != bin(i * extent / count, (i + 1) * extent / count);
  }
  return bins;
}

}  // namespace assay
