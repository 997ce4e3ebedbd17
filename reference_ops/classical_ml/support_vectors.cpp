#include "reference_ops/classical_ml/support_vectors.h"

#include <algorithm>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {

SupportVectors::SupportVectors(const Node& node, Ints group_sizes, int64_t coefficient_rows)
    : group_sizes_(std::move(group_sizes)),
      coefficient_rows_(coefficient_rows),
      function_(node.choice<Function>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
      coefficients_(required_list(node, {"coefficients"})) {
  int64_t count = 0;
  for (const int64_t size : group_sizes_) {
    require(size >= 0, "a number of support vectors is negative");
    count = checked_add(count, size);
  }
  const Tensor vectors = required_list(node, {"support_vectors"});
  require(count > 0 && vectors.size() % count == 0, "attribute 'support_vectors' has ", vectors.size(),
          " values, which do not make ", count, " vectors");
  require_length("coefficients", coefficients_.size(), checked_multiply(coefficient_rows, count));
  columns_ = widen<double>(transpose(vectors.reshaped({count, vectors.size() / count}), {1, 0}));

  const Array<const double> parameters = real_list(node, {"kernel_params"});
  if (parameters.size() == 0) return;
  require_length("kernel_params", parameters.size(), 3);
  gamma_ = parameters[0];
  coef0_ = parameters[1];
  degree_ = parameters[2];
}

Tensor SupportVectors::kernel_values(const Tensor& x) const {
  const int64_t count = columns_.dim(1);
  const Shape shape{x.dim(0), count};
  if (function_ == Function::kRadial) {
    // From the differences: |x|^2 - 2 x.v + |v|^2 would cancel.
    const auto radial = [&](int64_t, std::span<const double> example, std::span<double> out) {
      std::ranges::fill(out, 0);
      for (int64_t f = 0; f < std::ssize(example); ++f) {
        const double feature = example[f];
        const double* row = &columns_[f * count];
        for (size_t v = 0; v < out.size(); ++v) out[v] += (feature - row[v]) * (feature - row[v]);
      }
      for (double& distance : out) distance *= -gamma_;
      math::exp(out.data(), out.data(), count);
    };
    return map_lanes<double, double>(Tensor(ElementType::kFloat64, shape), x, Lanes(x.shape(), 1), radial);
  }
  Tensor products = matmul(Tensor(ElementType::kFloat64, shape), x, columns_);
  if (function_ == Function::kLinear) return products;
  const auto of_product = [&](int64_t size, double* out, const double* product, const double* degree) {
    for (int64_t i = 0; i < size; ++i) out[i] = gamma_ * product[i] + coef0_;
    function_ == Function::kSigmoid ? math::tanh(out, out, size) : math::pow(out, degree, out, size);
  };
  return map_blocks<double, double, double>(Tensor(ElementType::kFloat64, shape), of_product, products,
                                            make_scalar(ElementType::kFloat64, degree_));
}

Array<double> SupportVectors::weighted_sums(const Tensor& x) const {
  const int64_t features = columns_.dim(0);
  const int64_t count = columns_.dim(1);
  require(x.dim(1) == features, "the input has ", x.dim(1), " features, but the support vectors have ", features);
  Array<double> sums(Shape{x.dim(0), std::ssize(group_sizes_), coefficient_rows_});
  const int64_t stride = sums.dim(1) * sums.dim(2);
  // Examples go in batches, so that their kernel values stay small.
  const int64_t batch = std::max<int64_t>(16, (1 << 18) / count);
  for (int64_t first = 0; first < x.dim(0); first += batch) {
    const int64_t rows = std::min(batch, x.dim(0) - first);
    const Tensor values = kernel_values(x.part(first * features, {rows, features}));
    for (int64_t group = 0, start = 0; group < sums.dim(1); start += group_sizes_[group++]) {
      if (group_sizes_[group] == 0) continue;
      multiply({rows, group_sizes_[group], coefficient_rows_, Matrix::row_major(values, start, count),
                Matrix::row_major(coefficients_, start, count).transposed()},
               sums, first * stride + group * coefficient_rows_, stride);
    }
  }
  return sums;
}

bool has_support_vectors(const Node& node) {
  return std::ranges::any_of(node.integers_or("vectors_per_class", {}), [](int64_t count) { return count != 0; });
}

}  // namespace assay
