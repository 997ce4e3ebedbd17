#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/reduction/scaled_product.h"

namespace assay {
namespace {

// How many columns are eliminated before the rest of the matrix catches up in one product.
constexpr int64_t kPanel = 32;

// Where magnitudes are extreme, brings the largest entry of each row, then each column, near 1 by powers of two, so
// that elimination neither overflows nor underflows. Gives the exponent that this takes out of the determinant.
int64_t equilibrate(const Array<double>& a, int64_t n) {
  const auto is_ordinary = [](double value) {
    return value == 0 || (std::fabs(value) > 0x1p-200 && std::fabs(value) < 0x1p200);
  };
  if (std::ranges::all_of(a, is_ordinary)) return 0;
  constexpr int kBelowAny = -4096;
  std::vector<int> row(n, kBelowAny);
  std::vector<int> column(n, kBelowAny);
  for (int64_t at = 0; at < a.size(); ++at) {
    if (a[at] != 0) row[at / n] = std::max(row[at / n], std::ilogb(a[at]));
  }
  for (int64_t at = 0; at < a.size(); ++at) {
    if (a[at] != 0) column[at % n] = std::max(column[at % n], std::ilogb(a[at]) - row[at / n]);
  }
  for (int64_t at = 0; at < a.size(); ++at) a[at] = std::ldexp(a[at], -row[at / n] - column[at % n]);
  int64_t exponent = 0;
  for (int64_t i = 0; i < n; ++i) exponent += row[i] + column[i];
  return exponent;
}

// Not fused, so that two equal rows cancel exactly within a panel.
void subtract_multiple(double* __restrict row, double factor, const double* __restrict other, int64_t count) {
  for (int64_t j = 0; j < count; ++j) row[j] -= factor * other[j];
}

// Eliminates columns [first, last) within themselves, with partial pivoting, and leaves the multipliers in their place.
// False if a column has no pivot.
bool eliminate_panel(double* a, int64_t n, int64_t first, int64_t last, ScaledProduct& determinant) {
  for (int64_t k = first; k < last; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::fabs(a[i * n + k]) > std::fabs(a[pivot * n + k])) pivot = i;
    }
    if (a[pivot * n + k] == 0) return false;
    if (pivot != k) std::swap_ranges(a + k * n + first, a + (k + 1) * n, a + pivot * n + first);
    const double* top = a + k * n + k;
    determinant.multiply(pivot == k ? *top : -*top);
    vectorized([=] {
      for (int64_t i = k + 1; i < n; ++i) {
        double* row = a + i * n + k;
        subtract_multiple(row + 1, *row /= *top, top + 1, last - k - 1);
      }
    });
  }
  return true;
}

// Applies a panel's elimination to the columns on its right.
void update_rest(Array<double>& a, int64_t n, int64_t first, int64_t last) {
  const int64_t rest = n - last;
  vectorized([=, data = a.data()] {
    for (int64_t i = first + 1; i < last; ++i) {
      for (int64_t k = first; k < i; ++k)
        subtract_multiple(data + i * n + last, data[i * n + k], data + k * n + last, rest);
    }
  });
  MatrixProduct update = {rest, last - first, rest, Matrix::row_major(a, last * n + first, n),
                          Matrix::row_major(a, first * n + last, n)};
  update.alpha = -1;
  update.addend = Matrix::row_major(a, last * n + last, n);
  multiply(update, a, last * n + last, n);
}

// Overwrites the matrix, whose entries are finite.
double determinant_of(Array<double>& a, int64_t n) {
  ScaledProduct determinant;
  determinant.multiply_by_power_of_two(equilibrate(a, n));
  for (int64_t first = 0; first < n; first += kPanel) {
    const int64_t last = std::min(first + kPanel, n);
    if (!eliminate_panel(a.data(), n, first, last, determinant)) return 0;
    if (last < n) update_rest(a, n, first, last);
  }
  return determinant.value();
}

void det(Node& node) {
  const Tensor& x = floating_input(node);
  require(x.rank() >= 2 && x.dim(-1) == x.dim(-2), "shape ", x.shape(), " does not hold square matrices");
  const int64_t n = x.dim(-1);
  const Array<double> y(x.type(), {x.shape().begin(), x.shape().end() - 2});
  std::atomic<bool> met_infinity = false;
  parallel_for(y.size(), 1 + n * n, [&](int64_t begin, int64_t end) {
    Array<double> a(Shape{n, n});
    for (int64_t i = begin; i < end; ++i) {
      read(x, i * n * n, a.span());
      if (std::ranges::all_of(a, [](double value) { return std::isfinite(value); })) {
        y[i] = determinant_of(a, n);
      } else {
        y[i] = n == 1 ? a[0] : std::nan("");
        if (n > 1 && std::ranges::none_of(a, [](double value) { return std::isnan(value); })) met_infinity = true;
      }
    }
  });
  if (met_infinity) node.unspecified("the determinant of a matrix with an infinite entry is NaN");
  node.output(Tensor(y));
}

const Family kDeterminant("determinant", [](Registry& registry) { registry.add("Det", 11, det); });

}  // namespace
}  // namespace assay
