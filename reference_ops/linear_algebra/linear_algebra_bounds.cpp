#include <numeric>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/bounds/staged.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/linear_algebra/einsum_equation.h"
#include "reference_ops/linear_algebra/fused_products.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

using namespace bound_terms;

double largest_magnitude(const Tensor& x) { return maximum(widen<double>(magnitudes(x)).span()); }

void mat_mul(ErrorBudget& budget) { budget.sum_of_products({0, 1}, {}, budget.node().input(0).dim(-1)); }

// ONNX's function body for alpha * product + beta * addend rounds each step, and each constant, to the operands' type.
// In 32 bits or more, the allowance for the sum covers that already.
void allow_steps_of_the_body(ErrorBudget& budget, int addend, double alpha, double beta) {
  const Node& node = budget.node();
  const ElementType type = node.input(0).type();
  const bool adds = node.has_input(addend) && beta != 0;
  if (info(type).bits > 16 || (!adds && alpha == 1)) return;
  const Tensor scaled_product =
      adds ? budget.evaluate({{addend, Tensor::zeros(ElementType::kFloat64, node.input(addend).shape())}})
           : budget.exact();
  const auto error = [=, u = rounding_unit(type), tiny = smallest_normal(type)](double product, double y) {
    if (!std::isfinite(y)) return 0.0;
    const double p = std::fabs(product), c = std::fabs(y - product);
    if (std::max({p, c, alpha == 0 ? 0 : p / std::fabs(alpha)}) > info(type).largest) return kNoDemand;
    return u * ((alpha == 1 ? 1 : 3) * (p + tiny * std::max(std::fabs(alpha), 1.0)) + (beta == 1 ? 0 : 2) * (c + tiny));
  };
  budget.allow(0, each(error, scaled_product, budget.exact()));
}

void grouped_mat_mul(ErrorBudget& budget) {
  budget.sum_of_products({0, 1}, {3}, budget.node().input(0).dim(1));
  allow_steps_of_the_body(budget, 3, 1, 1);
}

void gemm(ErrorBudget& budget) {
  const Node& node = budget.node();
  if (!is_floating(node.input(0).type())) return;
  const int64_t depth = node.input(1).dim(node.flag("transB") ? 1 : 0);
  const double alpha = node.real("alpha");
  const double beta = node.real("beta");
  if (node.version() >= 29) allow_steps_of_the_body(budget, 2, alpha, beta);
  if (alpha == 1 && beta >= 0) return budget.sum_of_products({0, 1}, {2}, depth);

  // Zero hides a product that overflows, which some compute and others skip.
  if (alpha == 0 && depth > 0 &&
      !(largest_magnitude(node.input(0)) * largest_magnitude(node.input(1)) * depth <= budget.sum_overflow())) {
    return budget.allow(0, real(kNoDemand));
  }

  // The shared rule assumes positive constants, and alpha may be applied to either operand or to the sum.
  const auto widest_product = [&](bool uncertain) {
    std::vector<std::pair<int, Tensor>> inputs;
    for (const int i : {0, 1}) {
      inputs.emplace_back(
          i, each(std::plus(), magnitudes(node.input(i)), uncertain ? uncertainty_of(budget, i) : real(0)));
    }
    if (node.has_input(2)) inputs.emplace_back(2, Tensor::zeros(ElementType::kFloat64, node.input(2).shape()));
    return magnitudes(budget.evaluate(inputs));
  };
  const Tensor product = widest_product(false);
  const Tensor widest = budget.uncertainty(0) || budget.uncertainty(1) ? widest_product(true) : product;
  allow_both(budget, 0, [&](Figure figure) {
    const auto error = [=, lost = budget.sum_unit() * (figure.steps(depth) + 2), limit = budget.sum_overflow()](
                           double ab, double wide, double c) {
      const double size = ab + (beta == 0 ? 0 : std::fabs(beta * c));
      return size > limit || ab > limit * std::fabs(alpha) ? kNoDemand : lost * size + figure.share() * (wide - ab);
    };
    return each(error, product, widest, node.has_input(2) ? node.input(2) : real(0));
  });
}

void einsum(ErrorBudget& budget) {
  const Node& node = budget.node();
  const ElementType type = node.input(0).type();
  if (!is_floating(type)) return;
  const EinsumEquation equation(node);
  double terms = 1;
  for (const auto& [label, size] : equation.sizes) terms *= std::ranges::count(equation.output, label) > 0 ? 1 : size;
  if (terms == 1 && node.input_count() == 1) return static_cast<void>(budget.uncertainty(0));

  std::vector<int> operands(node.input_count());
  std::iota(operands.begin(), operands.end(), 0);
  budget.sum_of_products(operands, {}, static_cast<int64_t>(std::min(terms, 0x1p60)) + node.input_count());
  // Any part of the contraction may be taken first, and leave the range by itself.
  double peak = terms;
  std::vector<std::pair<int, Tensor>> sizes;
  for (const int i : operands) {
    sizes.emplace_back(i, magnitudes(node.input(i)));
    // An infinity or NaN frees only the elements that it reaches, which the shared rule sees to.
    const Tensor finite = each([](double x) { return std::isfinite(x) ? x : 0; }, node.input(i));
    peak *= std::max(largest_magnitude(finite), 1.0);
  }
  budget.allow(0, real(peak <= budget.overflow() ? peak * underflow(budget) : kNoDemand));
  if (node.input_count() <= 2) return;
  // Pairwise contraction keeps its intermediates in the model's type.
  budget.allow(0,
               each(std::multiplies(), budget.evaluate(sizes), real((node.input_count() - 2) * rounding_unit(type))));
}

// By Gauss-Jordan elimination with partial pivoting. Not finite for a singular matrix.
Array<double> inverse_of(std::span<const double> matrix, int64_t n) {
  const Array<double> rows(Shape{n, 2 * n});
  const auto row = [&](int64_t i) { return rows.span(2 * n * i, 2 * n); };
  for (int64_t i = 0; i < n; ++i) {
    std::ranges::copy(matrix.subspan(i * n, n), row(i).begin());
    row(i)[n + i] = 1;
  }
  for (int64_t k = 0; k < n; ++k) {
    check_time();
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) pivot = std::fabs(row(i)[k]) > std::fabs(row(pivot)[k]) ? i : pivot;
    if (pivot != k) std::ranges::swap_ranges(row(k), row(pivot));
    const std::span<double> top = row(k);
    for (int64_t j = 2 * n - 1; j >= k; --j) top[j] /= top[k];
    for (int64_t i = 0; i < n; ++i) {
      const std::span<double> other = row(i);
      const double factor = other[k];
      for (int64_t j = k; i != k && j < 2 * n; ++j) other[j] -= factor * top[j];
    }
  }
  return Array<double>(slice_axis(rows, 1, n, n));
}

// To first order, how much of itself the determinant moves when each row, or each column, moves by its own norm.
double sensitivity(const Array<const double>& matrix) {
  const Tensor inverse = inverse_of(matrix.span(), matrix.dim(0));
  const auto along = [&](int64_t axis) {
    const auto norms = [](double a, double b) { return std::sqrt(a) * std::sqrt(b); };
    const Tensor others = total_of_squares(inverse, {1 - axis});
    return sum(widen<double>(each(norms, total_of_squares(matrix, {axis}).reshaped(others.shape()), others)).span());
  };
  return along(0) + along(1);
}

// Elimination gives the determinant of a matrix whose columns, or rows, have each moved by a few units of their norm.
// Hadamard's inequality bounds the effect on any matrix, but is sharp for small ones only.
void det(ErrorBudget& budget) {
  const Tensor x = budget.input(0);
  const int64_t n = x.dim(-1);
  const Array<const double> rows = widen<double>(total_of_squares(x, {x.rank() - 1}));
  const Array<const double> columns = widen<double>(total_of_squares(x, {x.rank() - 2}));
  const Array<const double> exact = budget.exact();
  const Array<double> error(exact.shape());
  for (int64_t i = 0; i < error.size(); ++i) {
    double by_rows = 1, by_columns = 1, peak = 1;
    for (int64_t k = i * n; k < (i + 1) * n; ++k) {
      by_rows *= std::sqrt(rows[k]);
      by_columns *= std::sqrt(columns[k]);
      peak *= std::sqrt(std::max({rows[k], columns[k], 1.0}));
    }
    // Some add the pivots' logarithms.
    const double of_logarithms = exact[i] == 0 ? 0 : std::fabs(exact[i] * math::log(std::fabs(exact[i])));
    const double share = budget.unit() * (n + 2);
    double moved = n * std::max(by_rows, by_columns);
    const double relative = sensitivity(widen<double>(x.part(i * n * n, {n, n})));
    // Past this the first order no longer tells all.
    if (share * relative < 0.05) moved = std::min(moved, relative * std::fabs(exact[i]));
    const double rounding = share * (2 * moved + of_logarithms);
    error[i] = 2 * peak < budget.overflow() ? rounding + peak * underflow(budget) : kNoDemand;
  }
  budget.allow(0, error);
  budget.covers_unspecified();
}

const BoundRules kLinearAlgebra([](BoundRules& rules) {
  rules.add({"MatMul"}, mat_mul);
  rules.add({"GroupedMatMul"}, grouped_mat_mul);
  rules.add({"Gemm"}, gemm);
  rules.add({"com.microsoft.FusedGemm"}, staged_rule<fused_gemm_stages>);
  rules.add({"com.microsoft.FusedMatMul"}, staged_rule<fused_mat_mul_stages>);
  rules.add({"Einsum"}, einsum);
  rules.add({"Det"}, det);
});

}  // namespace
}  // namespace assay
