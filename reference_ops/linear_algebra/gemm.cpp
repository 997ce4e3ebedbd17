#include <algorithm>
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {
namespace {

// A or B, as the product reads it.
struct Factor {
  Factor(const Tensor& tensor, bool transposed) : tensor(tensor), transposed(transposed) {
    require(tensor.rank() == 2, "an operand of shape ", tensor.shape(), " is not a matrix");
  }

  Shape shape() const { return {tensor.dim(transposed ? 1 : 0), tensor.dim(transposed ? 0 : 1)}; }
  Tensor copied() const { return transposed ? transpose(tensor, {1, 0}) : tensor; }
  Matrix in_place() const {
    const Matrix stored = Matrix::row_major(tensor, 0, tensor.dim(1));
    return transposed ? stored.transposed() : stored;
  }

  const Tensor& tensor;
  bool transposed;
};

bool is_whole(double value) { return std::isfinite(value) && value == std::trunc(value); }

// A whole number, modulo 2^64.
uint64_t wrapped(double value) {
  const auto magnitude = static_cast<uint64_t>(std::fmod(std::fabs(value), 0x1p64));
  return value < 0 ? 0 - magnitude : magnitude;
}

Tensor exact_gemm(Tensor result, const Factor& a, const Factor& b, const Tensor& c, double alpha, double beta) {
  const Tensor product = matmul(Tensor(ElementType::kUint64, result.shape()), a.copied(), b.copied());
  const auto combine = [p = wrapped(alpha), q = wrapped(beta)](uint64_t ab, uint64_t term) {
    return p * ab + q * term;
  };
  return map<uint64_t, uint64_t, uint64_t>(std::move(result), combine, product, c);
}

// For matrices A and B.
Tensor matrix_gemm(const Node& node, const Factor& a, const Factor& b, const Tensor& c) {
  const Shape shape = matmul_shape(a.shape(), b.shape());
  const ElementType type = a.tensor.type();
  const Ints c_strides = broadcast_strides(c.shape(), shape);
  if (node.version() < 7 && !node.flag("broadcast") && node.has_input(2) && c.shape() != shape) {
    node.deviation("C is broadcast, but 'broadcast' is not set");
  }
  const double alpha = node.real("alpha");
  const double beta = node.has_input(2) ? node.real("beta") : 0;

  Tensor y = node.allocate(type, shape);
  if (!is_floating(type)) {
    if (is_whole(alpha) && is_whole(beta)) return exact_gemm(std::move(y), a, b, c, alpha, beta);
    node.unspecified("with a fractional alpha or beta, integers are computed in double and rounded toward zero");
  }
  MatrixProduct product = {shape[0], a.shape()[1], shape[1], a.in_place(), b.in_place()};
  product.alpha = alpha;
  product.beta = beta;
  if (beta != 0) product.addend = Matrix{&c, 0, c_strides[0], c_strides[1]};
  multiply(product, y, 0, shape[1]);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (beta != 0 || node.version() >= 29 || std::ranges::all_of(widen<double>(c), is_finite) ||
      node.reading(2, "beta is 0, so C is ignored although it is not finite") == 0) {
    return y;
  }
  return map<double, double, double>(
      Tensor::like(y, shape), [](double sum, double addend) { return sum + 0 * addend; }, y, c);
}

void gemm(Node& node) {
  const Tensor& a = node.input(0);
  const Factor b(node.input(1), node.flag("transB"));
  if (!is_numeric(a.type())) refuse_arithmetic(a.type());
  Tensor c = node.has_input(2) ? node.input(2) : Tensor::zeros(a.type(), {});
  if (a.rank() == 2 || node.version() < 29) return node.output(matrix_gemm(node, {a, node.flag("transA")}, b, c));

  // A has any other rank: all of its axes but the last count as rows.
  require(a.rank() > 0, "input 'A' cannot be a scalar");
  Ints order = count_up(a.rank());
  if (node.flag("transA") && a.rank() > 1) std::swap(order.end()[-1], order.end()[-2]);
  const Tensor vectors = transpose(a, order);
  const int64_t rows = element_count(vectors.shape(), 0, a.rank() - 1);
  Shape shape = vectors.shape();
  shape.back() = b.shape()[1];
  if (c.rank() > 1) c = broadcast_to(c, shape).reshaped({rows, shape.back()});
  node.output(matrix_gemm(node, {vectors.reshaped({rows, vectors.dim(-1)}), false}, b, c).reshaped(shape));
}

const Family kGemm("matrix products", [](Registry& registry) {
  registry.add("Gemm", 1, gemm);
  registry.declare({"Gemm"}, {.weights = {1, 2}});
});

}  // namespace
}  // namespace assay
