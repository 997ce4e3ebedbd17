#include "reference_ops/pooling/regions.h"

#include <algorithm>
#include <cmath>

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
  require(index >= 0 && index < images && index == std::floor(index), "batch index ", index, " is not one of ", images,
          " images");
  return static_cast<int64_t>(index);
}

}  // namespace assay
