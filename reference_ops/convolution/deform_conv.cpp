#include <algorithm>
#include <cmath>

#include "reference_ops/convolution/conv.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/weighted_sums.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Output positions that are sampled and multiplied together.
constexpr int64_t kSampledPositions = 96;

// The two elements around `whole + offset`; those outside the input are zero, and so are left out.
void linear_terms(int64_t whole, double offset, int64_t length, std::vector<WeightedSums::Term>& terms) {
  terms.clear();
  if (std::isnan(offset) && length > 0) terms.push_back({0, offset});
  const double below = whole + std::floor(offset);
  const double fraction = offset - std::floor(offset);
  if (below >= 0 && below < length) WeightedSums::collect(terms, {static_cast<int64_t>(below), 1 - fraction});
  if (below >= -1 && below < length - 1) WeightedSums::collect(terms, {static_cast<int64_t>(below) + 1, fraction});
}

// Where each tap samples a plane, at `count` output positions from `first`: a sum for each, tap after tap.
// `offsets` is [taps, axes, positions] and `mask`, unless null, [taps, positions].
void place_samples(const Window& window, const double* offsets, const double* mask, int64_t first, int64_t count,
                   WeightedSums& samples) {
  const Shape output = window.output_shape();
  const int64_t positions = element_count(output);
  const int64_t rank = std::ssize(output);
  std::vector<WeightedSums::Term> terms;
  samples.clear();
  for_each_index(window.kernel_shape(), [&](const Ints& tap, int64_t t) {
    Ints position = unravel(first, output);
    for (int64_t p = first; p < first + count; ++p, advance(position, output)) {
      samples.append({{{0, mask != nullptr ? mask[t * positions + p] : 1}}});
      for (int64_t i = 0; i < rank; ++i) {
        const Window::Axis& axis = window.axes[i];
        const int64_t whole = position[i] * axis.stride + tap[i] * axis.dilation - axis.pad_begin;
        linear_terms(whole, offsets[(t * rank + i) * positions + p], axis.input, terms);
        samples.extend_last(terms, axis.input);
      }
    }
  });
}

void deform_conv(Node& node) {
  require_floating(node.input(0));
  const Array<const double> x = widen<double>(node.input(0));
  const Tensor& w = node.input(1);
  const Tensor* bias = node.has_input(3) ? &node.input(3) : nullptr;
  const ConvGeometry geometry = conv_geometry(node, x, w, bias);
  const Window& window = geometry.window;
  const int64_t offset_groups = node.integer("offset_group");
  require(offset_groups > 0 && x.dim(1) % offset_groups == 0, "attribute 'offset_group' is ", offset_groups,
          ", which does not divide ", x.dim(1), " channels");
  const int64_t rank = x.rank() - 2;
  const int64_t taps = element_count(window.kernel_shape());
  const auto per_position = [&](int64_t values) {
    return joined({x.dim(0), element_count(Shape{offset_groups, taps, values})}, window.output_shape());
  };
  const Array<const double> offsets = widen<double>(shaped_input(node, 2, "offset", per_position(rank)));
  const bool masked = node.has_input(4);
  const Array<const double> mask =
      masked ? widen<double>(shaped_input(node, 4, "mask", per_position(1))) : Array<const double>();
  Tensor result = node.allocate(x.type(), geometry.shape);
  if (result.size() == 0) return node.output(result);

  const int64_t channels = x.dim(1) / offset_groups;
  const int64_t plane = element_count(window.input_shape());
  const int64_t positions = element_count(window.output_shape());
  const int64_t maps = w.dim(0) / geometry.groups;
  const int64_t depth = w.dim(1) * taps;
  const int64_t tiles = ceil_divide(positions, kSampledPositions);
  parallel_for(x.dim(0) * tiles, x.dim(1) * taps * kSampledPositions * (4 + maps / 16),
               [&](int64_t begin, int64_t end) {
                 const Array<double> columns(
                     Tensor(ElementType::kFloat64, {x.dim(1), taps, std::min(positions, kSampledPositions)}));
                 WeightedSums samples;
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t image = i / tiles;
                   const int64_t first = i % tiles * kSampledPositions;
                   const int64_t count = std::min(kSampledPositions, positions - first);
                   for (int64_t g = 0; g < offset_groups; ++g) {
                     const int64_t set = image * offset_groups + g;
                     place_samples(window, &offsets[set * taps * rank * positions],
                                   masked ? &mask[set * taps * positions] : nullptr, first, count, samples);
                     samples.apply(x.data() + set * channels * plane, plane, channels,
                                   columns.data() + g * channels * taps * count);
                   }
                   for (int64_t g = 0; g < geometry.groups; ++g) {
                     MatrixProduct product{maps, depth, count, Matrix::row_major(w, g * maps * depth, depth),
                                           Matrix::row_major(columns, g * depth * count, count)};
                     if (bias != nullptr) product.addend = Matrix{bias, g * maps, 1, 0};
                     multiply(product, result, (image * geometry.groups + g) * maps * positions + first, positions);
                   }
                 }
               });
  node.output(result);
}

const Family kDeformConv("convolution", [](Registry& registry) {
  registry.add("DeformConv", 19, deform_conv);
  registry.declare({"DeformConv"}, {.weights = {1, 3}});
});

}  // namespace
}  // namespace assay
