#include "reference_ops/pooling/roi_samples.h"

#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Past this many samples along one axis of one region, they are either far outside the input or crowded between its
// elements.
constexpr double kMostSamples = 0x1p20;

}  // namespace

RoiSamples::RoiSamples(const Node& node, const Array<const double>& rois, int64_t region, int axis)
    : length(node.input(0).dim(2 + axis)), bins(node.integer(axis == 0 ? "output_height" : "output_width")) {
  // Version 10 has no such attribute, and no shift.
  const bool shifts = node.choice_index("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == 1;
  const double scale = node.real("spatial_scale");
  const double from = rois[4 * region + 1 - axis];
  const double to = rois[4 * region + 3 - axis];
  const auto bin_size_in = [&](ElementType type) {
    const auto place = [&](double x) {
      return step_rounded(type, step_rounded(type, round_to(type, x) * scale) - (shifts ? 0.5 : 0));
    };
    const double extent = step_rounded(type, place(to) - place(from));
    return step_rounded(type, (shifts ? extent : std::max(extent, 1.0)) / bins);
  };
  start = from * scale - (shifts ? 0.5 : 0);
  bin_size = bin_size_in(ElementType::kFloat64);

  const int64_t ratio = node.integer("sampling_ratio");
  require(ratio >= 0, "attribute 'sampling_ratio' is negative");
  const double count = ratio > 0 ? ratio : std::max(0.0, std::ceil(bin_size_in(rois.type())));
  // An empty input may claim any length.
  const int64_t elements = std::min(length, node.input(0).size());
  if (!(count * bins <= kMostSamples + 4.0 * (elements + bins))) {
    over_limit("region ", region, " needs ", count * bins, " samples along an axis of ", length);
  }
  per_bin = static_cast<int64_t>(count);
}

}  // namespace assay
