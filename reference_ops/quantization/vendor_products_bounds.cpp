#include "reference_ops/bounds/derive.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/quantization/dynamic.h"
#include "reference_ops/quantization/vendor_products.h"

namespace assay {
namespace {

using namespace bound_terms;

// An exact sum is converted and multiplied by a product of scales, with `roundings` in all, and then gets its bias.
void allow_scaling(ErrorBudget& budget, double roundings, int bias_input) {
  const Node& node = budget.node();
  const Tensor bias = node.has_input(bias_input) ? node.input(bias_input) : real(0);
  const double unit = rounding_unit(node.result(0).tensor().type());
  allow_both(budget, 0, [&](Figure figure) {
    const double relative = unit * (figure.typical ? std::sqrt(roundings) : 1.01 * roundings);
    return each([=](double r, double b) { return relative * std::fabs(r - b); }, budget.exact(),
                bias.reshaped(bias.size() == 1 ? Shape{} : Shape{bias.size()}));
  });
}

// The product with `left` for its left operand, and magnitudes for all else.
Tensor size_with(QuantizedProduct product, const Tensor& left) {
  product.left = left.reshaped(product.left.shape());
  product.right = magnitudes(product.right);
  product.factor = magnitudes(product.factor);
  return product();
}

void mat_mul_integer_to_float(ErrorBudget& budget) {
  allow_scaling(budget, 3, 6);
  if (budget.node().input(2).rank() != 1 || budget.node().input(2).size() == 1) return;
  // With a scale for each of its terms, the sum is no longer one of integers.
  const QuantizedProduct product = mat_mul_integer_to_float_product(budget.node());
  if (!is_floating(product.left.type())) return;
  const Tensor size = size_with(product, magnitudes(product.left));
  const double stored = rounding_unit(budget.node().input(2).type());
  allow_both(budget, 0, [&](Figure figure) {
    return each(std::multiplies(), size, real(budget.sum_unit() * figure.steps(product.left.dim(-1)) + stored));
  });
}

// The codes of A that lie near a step may each be off by one.
void dynamic_quantize_mat_mul(ErrorBudget& budget) {
  const Node& node = budget.node();
  budget.uncertainty(0);
  allow_scaling(budget, 6, 4);
  if (std::ranges::all_of(budget.input(0), [](double a) { return a == 0; })) return;
  const Allowance codes =
      derive_bounds(dynamic_quantization_spec(), {{node.input(0)}}, {true, true, true}, {}).outputs[0].allowance;
  if (codes.kind == Allowance::Kind::kAnything) return budget.allow_anything(0);
  if (codes.kind == Allowance::Kind::kExact || std::ranges::max(codes.worst) == 0) return;
  const Tensor moved = size_with(dynamic_quantize_mat_mul_product(node), codes.worst);
  budget.allow(0, moved, moved);
}

const BoundRules kVendorProducts([](BoundRules& rules) {
  rules.add({"com.microsoft.MatMulIntegerToFloat"}, mat_mul_integer_to_float);
  rules.add({"com.microsoft.DynamicQuantizeMatMul"}, dynamic_quantize_mat_mul);
});

}  // namespace
}  // namespace assay
