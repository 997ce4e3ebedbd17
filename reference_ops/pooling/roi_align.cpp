#include <array>
#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/interpolation/interpolation.h"
#include "reference_ops/pooling/regions.h"
#include "reference_ops/pooling/roi_samples.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/weighted_sums.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

using Term = WeightedSums::Term;

// A sample up to one element outside the input moves to its edge. One further out is zero, and has no neighbours.
std::optional<std::array<Term, 2>> neighbours_of(const RoiSamples& axis, int64_t bin, int64_t sample,
                                                 ElementType type) {
  const double unclamped = axis.coordinate(bin, sample);
  const double stepped = step_rounded(type, unclamped);
  if (!(stepped >= -1 && stepped <= axis.length) || axis.length == 0) return std::nullopt;
  const double x = std::clamp(unclamped, 0.0, axis.length - 1.0);
  const auto below = static_cast<int64_t>(x);
  return {{{{below, 1 - (x - below)}, {std::min(below + 1, axis.length - 1), x - below}}}};
}

// Calls `use(term)` for the two neighbours of each sample of a bin. Gives the number of samples that have none.
int64_t for_each_neighbour(const RoiSamples& axis, int64_t bin, ElementType type, FunctionRef<void(Term)> use) {
  int64_t outside = 0;
  for (int64_t sample = 0; sample < axis.per_bin; ++sample) {
    const std::optional neighbours = neighbours_of(axis, bin, sample, type);
    outside += neighbours ? 0 : 1;
    if (neighbours) std::ranges::for_each(*neighbours, use);
  }
  return outside;
}

// The mean over a bin is the product of the means along its axes.
void average_bins(const RoiSamples& rows, const RoiSamples& columns, ElementType type, const double* image,
                  const Array<double>& out) {
  const auto means_along = [type](const RoiSamples& axis) {
    std::vector<std::vector<Term>> means(axis.bins);
    for (int64_t bin = 0; bin < axis.bins; ++bin) {
      for_each_neighbour(axis, bin, type, [&](Term term) { WeightedSums::collect(means[bin], term); });
      for (Term& term : means[bin]) term.weight /= axis.per_bin;
    }
    return means;
  };
  const std::vector<std::vector<Term>> across = means_along(columns);
  WeightedSums bins;
  for (const std::vector<Term>& down : means_along(rows)) {
    for (const std::vector<Term>& terms : across) {
      bins.append(down);
      bins.extend_last(terms, columns.length);
    }
  }
  bins.apply(image, rows.length * columns.length, out.dim(0), out.data());
}

// The least and the greatest weight that each element has among the samples of one bin, along one axis.
struct WeightRanges {
  struct Element {
    int64_t source;
    double least, greatest;
  };
  std::vector<Element> elements;
  bool has_zero;

  WeightRanges(const RoiSamples& axis, int64_t bin, ElementType type) {
    const auto widen_range = [&](Term term) {
      const auto recent = std::span(elements).last(std::min<size_t>(4, elements.size()));
      const auto known = std::ranges::find(recent, term.source, &Element::source);
      if (known == recent.end()) return elements.push_back({term.source, term.weight, term.weight});
      *known = {term.source, std::min(known->least, term.weight), std::max(known->greatest, term.weight)};
    };
    has_zero = for_each_neighbour(axis, bin, type, widen_range) > 0 || axis.per_bin == 0;
  }
};

// As in the official data, this is the greatest weighted corner of any sample, not the greatest sample.
double greatest_corner(const WeightRanges& rows, const WeightRanges& columns, const double* plane, int64_t width) {
  double greatest = rows.has_zero || columns.has_zero ? 0 : -INFINITY;
  for (const WeightRanges::Element& y : rows.elements) {
    for (const WeightRanges::Element& x : columns.elements) {
      const double value = plane[y.source * width + x.source];
      const double weight = value < 0 ? y.least * x.least : y.greatest * x.greatest;
      if (weight != 0 && std::isnan(value)) return value;
      greatest = std::max(greatest, weight == 0 ? 0 : weight * value);
    }
  }
  return greatest;
}

void maximize_bins(const RoiSamples& rows, const RoiSamples& columns, ElementType type, const double* image,
                   const Array<double>& maxima) {
  std::vector<WeightRanges> down;
  std::vector<WeightRanges> across;
  down.reserve(rows.bins);
  across.reserve(columns.bins);
  for (int64_t bin = 0; bin < rows.bins; ++bin) down.emplace_back(rows, bin, type);
  for (int64_t bin = 0; bin < columns.bins; ++bin) across.emplace_back(columns, bin, type);
  for (double* out = maxima.data(); out != maxima.end(); image += rows.length * columns.length) {
    for (const WeightRanges& y : down) {
      for (const WeightRanges& x : across) *out++ = greatest_corner(y, x, image, columns.length);
    }
  }
}

// The other reading of mode 'max'.
void greatest_samples(const RoiSamples& rows, const RoiSamples& columns, ElementType type, const double* image,
                      const Array<double>& maxima) {
  std::ranges::fill(maxima, rows.per_bin > 0 && columns.per_bin > 0 ? -INFINITY : 0);
  const int64_t bins = rows.bins * columns.bins;
  for (int64_t i = 0; i < rows.bins * rows.per_bin; ++i) {
    check_time();
    const std::optional down = neighbours_of(rows, i / rows.per_bin, i % rows.per_bin, type);
    for (int64_t k = 0; k < columns.bins * columns.per_bin; ++k) {
      const std::optional across = neighbours_of(columns, k / columns.per_bin, k % columns.per_bin, type);
      for (int64_t c = 0; c < maxima.dim(0); ++c) {
        double sample = 0;
        for (int corner = 0; down && across && corner < 4; ++corner) {
          const Term y = (*down)[corner / 2], x = (*across)[corner % 2];
          sample += y.weight * x.weight * image[(c * rows.length + y.source) * columns.length + x.source];
        }
        double& greatest = maxima[c * bins + i / rows.per_bin * columns.bins + k / columns.per_bin];
        greatest = std::max(greatest, sample);
      }
    }
  }
}

void roi_align(Node& node) {
  const Shape shape = pooled_regions_shape(node, 4, {node.integer("output_height"), node.integer("output_width")});
  const bool averages = node.choice_index("mode", {"avg", "max"}) == 0;
  const Ints images = node.input_integers(2);
  require(std::ssize(images) == shape[0], "'batch_indices' has ", images.size(), " values for ", shape[0], " regions");
  Tensor result = node.allocate(node.input(0).type(), shape);
  if (result.size() == 0) return node.output(result);
  // What one bin of an axis costs in tables of samples.
  check_memory(shape[2] + shape[3], 128);
  constexpr std::string_view kPoint =
      "mode 'max' takes the maximum of the samples' weighted corner values, as in ONNX's test data";
  const auto pool = averages ? average_bins : node.reading(2, kPoint) == 0 ? maximize_bins : greatest_samples;

  const Array<const double> x = widen<double>(node.input(0));
  const Array<const double> rois = widen<double>(node.input(1));
  parallel_for(shape[0], 16 * result.size() / shape[0], [&](int64_t begin, int64_t end) {
    const Array<double> pooled(Shape{shape[1], shape[2], shape[3]});
    for (int64_t r = begin; r < end; ++r) {
      check_time();
      const int64_t image = image_of_region(images[r], x.dim(0));
      pool(RoiSamples(node, rois, r, 0), RoiSamples(node, rois, r, 1), rois.type(),
           x.data() + image * (x.size() / x.dim(0)), pooled);
      write(pooled.span(), result, r * pooled.size());
    }
  });
  node.output(result);
}

const Family kRoiAlign("pooling", [](Registry& registry) {
  registry.add("RoiAlign", 10, roi_align);
  registry.declare({"RoiAlign"}, {.step = true, .indices = {{.input = 2}}});
});

}  // namespace
}  // namespace assay
