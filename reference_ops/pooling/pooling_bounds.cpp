#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/error_budget.h"

#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/pooling/max_unpool.h"
#include "reference_ops/pooling/planes.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/windows/window_fold.h"

namespace assay {
namespace {

using bound_terms::each;

bool is_global(const Node& node) { return !node.has("kernel_shape"); }

// The most values in a window.
int64_t window_size(const Node& node) {
  const Tensor& x = node.input(0);
  int64_t size = 1;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    size *= is_global(node) ? x.dim(axis) : std::min(x.dim(axis), node.integers("kernel_shape")[axis - 2]);
  }
  return size;
}

void average_pool(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int64_t terms = window_size(node);
  budget.sum_of_products({0}, {}, terms);
  budget.covers_unspecified();  // the mean of no values is NaN, of which nothing is demanded
  // The sum may overflow where the mean does not.
  const double count = is_global(node) ? terms : element_count(node.integers("kernel_shape"));
  const double limit = budget.sum_overflow();
  const auto overflows = [=](double mean) { return std::fabs(mean) * count > limit; };
  if (std::ranges::any_of(budget.input(0), overflows)) {
    budget.lift_demand(each(overflows, budget.evaluate({{0, magnitudes(node.input(0))}})));
  }
}

void lp_pool(ErrorBudget& budget) {
  const Node& node = budget.node();
  const double p = node.version() == 1 ? node.real("p") : node.integer("p");
  const double terms = window_size(node);
  const double u = budget.unit();
  const double log_limit = math::log(budget.sum_overflow());
  // Powers below the smallest normal value may be lost.
  const double log_lost = math::log(4 * terms) - log_limit;
  const double summing = budget.sum_unit() * terms;
  const auto error = [=](double norm) {
    if (norm == 0) return 0.0;
    const double log_norm = math::log(norm);
    if (!(p * log_norm < log_limit - 1e-3)) return double{INFINITY};
    // A power made as exp(p log x), or with a rounded 1 / p, errs in proportion to the logarithm.
    const double powers = u * (8 + 8 / p + 4 * std::fabs(log_norm));
    const double lost = math::exp(std::min(0.0, log_lost - p * log_norm)) / std::min(1.0, p);
    return norm * (powers + summing / p + lost);
  };
  budget.allow(0, each(error, budget.exact()));
  if (const auto& uncertainty = budget.uncertainty(0)) {
    const Tensor widest = each(std::plus(), magnitudes(node.input(0)), *uncertainty);
    budget.allow(0, each(std::minus(), budget.evaluate({{0, widest}}), budget.exact()));
  }
}

// Where several values could pass for the greatest, the index is that of any of them.
void demand_index_of_a_maximum(ErrorBudget& budget) {
  const Window window = read_pool_window(budget.node(), budget.node().input(0));
  const WindowFold windows(window);
  const PlaneIndices numbering(budget.node(), window);
  const Array<const double> maxima = budget.exact();
  const Array<const double> x = budget.input(0);
  const std::optional<Array<double>>& uncertainty = budget.uncertainty(0);
  const int64_t length = planes_of(x).length;
  const int64_t positions = planes_of(maxima).length;
  Alternatives alternatives;
  Ints indices, cells;
  for (int64_t i = 0; i < maxima.size(); ++i) {
    const int64_t plane = i / positions;
    windows.cells(i % positions, cells);
    double least = maxima[i];
    for (const int64_t cell : cells) {
      const int64_t at = plane * length + cell;
      if (uncertainty && x[at] == maxima[i]) least = maxima[i] - (*uncertainty)[at];
    }
    std::erase_if(cells, [&](int64_t cell) {
      const int64_t at = plane * length + cell;
      return !(x[at] + (uncertainty ? (*uncertainty)[at] : 0) >= least);
    });
    for (size_t k = 0; cells.size() > 1 && k < cells.size(); ++k) {
      alternatives.pairs.emplace_back(i, indices.size());
      indices.push_back(numbering.index(plane, cells[k]));
    }
  }
  alternatives.values = make_vector(indices);
  demand_one_of(budget, 1, alternatives, "the indices of its window's maxima");
}

void max_pool(ErrorBudget& budget) {
  const Node& node = budget.node();
  const Tensor& x = node.input(0);
  budget.uncertainty(0);
  if (x.size() == 0 || node.result(0).tensor().size() == 0) return;
  budget.covers_unspecified();
  if (budget.met_unspecified()) {
    const Tensor has_nan = each([](double y) { return std::isnan(y); }, budget.exact());
    // Over an input of zeros, only a window without values gives anything else.
    const Tensor is_empty = budget.evaluate({{0, Tensor::zeros(x.type(), x.shape())}});
    for (int output = 0; output < 2 && node.wants_output(output); ++output) {
      budget.lift_demand(has_nan, output);
      budget.lift_demand(is_empty, output);
    }
  }
  if (node.wants_output(1) && !budget.estimates_noise()) demand_index_of_a_maximum(budget);
}

void max_unpool(ErrorBudget& budget) {
  budget.uncertainty(0);
  if (budget.met_unspecified())
    demand_some_update(budget, budget.node().input(0), plan_unpooling(budget.node()).targets);
  budget.covers_unspecified();
}

const BoundRules kPooling([](BoundRules& rules) {
  rules.add({"AveragePool", "GlobalAveragePool"}, average_pool);
  rules.add({"LpPool", "GlobalLpPool"}, lp_pool);
  rules.add({"MaxPool", "GlobalMaxPool"}, max_pool);
  rules.add({"MaxUnpool"}, max_unpool);
  rules.exact({"com.microsoft.NhwcMaxPool"});
});

}  // namespace
}  // namespace assay
