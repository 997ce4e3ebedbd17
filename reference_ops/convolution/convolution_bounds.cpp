#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference_ops/bounds/staged.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/convolution/fused_conv.h"
#include "reference_ops/convolution/window_attributes.h"
#include "reference_ops/convolution/winograd_error.h"
#include "reference_ops/interpolation/interpolation_error.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"

namespace assay {
namespace {

using bound_terms::each;

int64_t filter_size(const Tensor& weights) { return element_count(weights.shape(), 1, weights.rank()); }

double largest_of(const Tensor& x) { return element<double>(largest_magnitudes(x.reshaped({x.size()}), {0})); }

// The most taps that are scattered onto one element.
int64_t most_overlapping(const Node& node, const Shape& kernel) {
  int64_t taps = 1;
  for (const Window::Axis& axis : read_window_steps(node, kernel, kernel).axes) {
    taps *= ceil_divide(axis.kernel, axis.stride / std::gcd(axis.stride, axis.dilation));
  }
  return taps;
}

void conv(ErrorBudget& budget) {
  budget.sum_of_products({0, 1}, {2}, filter_size(budget.node().input(1)));
  allow_winograd(budget);
}

void conv_transpose(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& w = node.input(1);
  // Made as a convolution of the input with zeros between, it multiplies every weight by those.
  if (!std::isfinite(largest_of(w))) return budget.allow_anything(0);
  budget.sum_of_products({0, 1}, {2}, w.dim(0) / node.integer("group") * most_overlapping(node, spatial_shape(w)));
}

void col2im(ErrorBudget& budget) {
  const int64_t terms = most_overlapping(budget.node(), budget.node().input_integers(2));
  if (info(budget.node().input(0).type()).kind != TypeKind::kComplex) return budget.sum_of_products({0}, {}, terms);
  const auto error = [share = budget.sum_unit() * (terms + 2), limit = budget.sum_overflow()](double size) {
    return size > limit ? INFINITY : share * size;
  };
  budget.allow(0, each(error, budget.evaluate({{0, as_complex(magnitudes(budget.input(0)))}})));
}

void deform_conv(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  const Tensor& w = node.input(1);
  const int64_t rank = x.rank() - 2;
  const Filter filter = Filter::linear(rank);
  budget.sum_of_products({0, 1, 4}, {3}, filter_size(w) + static_cast<int64_t>(filter.terms) + 2 * rank);

  // Each sample is taken a little to the side. An offset that leaves it near the input is at most the padded length.
  double displacement = 0;
  for (const Window::Axis& axis : read_window_steps(node, spatial_shape(x), spatial_shape(w)).axes) {
    displacement += 2 * budget.unit() * (axis.input + axis.pad_begin + axis.pad_end + 2.0);
    if (budget.uncertainty(2)) displacement += largest_of(*budget.uncertainty(2));
  }
  const auto error = [=, masked = node.has_input(4) ? std::max(1.0, largest_of(node.input(4))) : 1,
                      limit = budget.overflow()](double largest, double weights) {
    return largest * masked <= limit ? filter.slope * displacement * largest * masked * weights : INFINITY;
  };
  const Ints within = joined(spatial_axes(x), {1});
  const Tensor weights = bound_terms::total(magnitudes(w).reshaped({w.dim(0), filter_size(w)}), {1});
  budget.allow(0, each(error, largest_magnitudes(x, within), weights.reshaped(joined({w.dim(0)}, Shape(rank, 1)))));
}

void causal_conv(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int64_t taps = node.input(1).dim(2);
  if (node.string("activation") == "none") return budget.sum_of_products({0, 1, 3}, {2}, taps);
  if (!node.wants_output(0)) return;
  budget.covers_unspecified();  // nothing is demanded of an infinite sum
  std::vector<std::pair<int, Tensor>> absolute;
  for (int i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) absolute.emplace_back(i, magnitudes(node.input(i)));
  }
  // SiLU keeps at least half of a positive sum, and its slope is under 1.1. A sigmoid errs by a few units, absolutely.
  // The function body rounds the sum to the operands' type first.
  const ElementType type = node.input(0).type();
  const double share = 1.1 * (budget.sum_unit() * (taps + 2) + rounding_unit(type)) + 16 * budget.unit();
  const auto error = [share, limit = info(type).largest](double half) {
    return 2 * half > limit ? INFINITY : 2 * half * share;
  };
  budget.allow(0, each(error, budget.evaluate(absolute)));
}

const BoundRules kConvolution([](BoundRules& rules) {
  rules.add({"Conv"}, conv);
  rules.add({"com.microsoft.FusedConv"}, staged_rule<fused_conv_stages>);
  rules.add({"ConvTranspose"}, conv_transpose);
  rules.add({"Col2Im"}, col2im);
  rules.add({"DeformConv"}, deform_conv);
  rules.add({"CausalConvWithState"}, causal_conv);
});

}  // namespace
}  // namespace assay
