#include "conformance/runs/rounding.h"

#include <algorithm>

#include "conformance/comparison/bounded.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Not the largest, which one special value would make so large that it hid any error.
double median_magnitude(const Array<const double>& values) {
  std::vector<double> magnitudes;
  for (const double value : values) {
    if (std::isfinite(value) && value != 0) magnitudes.push_back(std::fabs(value));
  }
  if (magnitudes.empty()) return 0;
  const auto median = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::ranges::nth_element(magnitudes, median);
  return *median;
}

bool tensor_differs_by_rounding(const Tensor& got, const Tensor& want) {
  if (compare_layout(got, want)) return false;
  const ElementType type = as_reals(want).type();
  if (!is_floating(type)) return !compare(got, want, kEqual);
  // Many backends compute float64 in float32.
  const double epsilon = ulp(type == ElementType::kFloat64 ? ElementType::kFloat32 : type, 1);
  const double share = std::min(kRoundingUlps * epsilon, kRoundingShare);
  const Array<const double> a = widen<double>(as_reals(got));
  const Array<const double> b = widen<double>(as_reals(want));
  const double typical = median_magnitude(b);
  return std::ranges::equal(a, b, [&](double x, double y) {
    return same(x, y) || (std::isfinite(y) && std::fabs(x - y) <= share * std::max(std::fabs(y), typical));
  });
}

}  // namespace

bool differs_by_rounding(const std::vector<Value>& got, const std::vector<Value>& want) {
  return std::ranges::equal(got, want, [](const Value& a, const Value& b) {
    return same_structure(unwrapped(a), unwrapped(b)) &&
           std::ranges::equal(parts_of(unwrapped(a)), parts_of(unwrapped(b)), tensor_differs_by_rounding);
  });
}

}  // namespace assay
