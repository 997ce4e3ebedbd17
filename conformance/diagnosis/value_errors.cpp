#include "conformance/diagnosis/value_errors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Exporters write a masked score as -10000 or as the lowest value of the type, and add it to an ordinary one.
constexpr double kMasked = -9000;

// In blocks, so that no large tensor is widened whole.
template <class F>
void for_each_pair(const Value& a, const Value& b, const F& visit) {
  if (!is_numeric_tensor(a) || !is_numeric_tensor(b) || a.tensor().shape() != b.tensor().shape()) return;
  constexpr int64_t kBlock = 1024;
  std::array<double, kBlock> left{};
  std::array<double, kBlock> right{};
  for (int64_t start = 0; start < a.tensor().size(); start += kBlock) {
    const size_t count = std::min(kBlock, a.tensor().size() - start);
    read(a.tensor(), start, std::span(left.data(), count));
    read(b.tensor(), start, std::span(right.data(), count));
    for (size_t i = 0; i < count; ++i) visit(left[i], right[i]);
  }
}

}  // namespace

bool is_numeric_tensor(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_numeric(value.element_type());
}

bool is_narrow(const Value& value) {
  return is_numeric_tensor(value) && is_floating(value.element_type()) && info(value.element_type()).bits == 16;
}

Extremes extremes_of(const Value& value) {
  Extremes extremes;
  for_each_pair(value, value, [&](double x, double) {
    if (std::isfinite(x)) {
      extremes.largest = std::max(extremes.largest, std::fabs(x));
    } else {
      (std::isnan(x) ? extremes.has_nan : extremes.has_infinity) = true;
    }
  });
  return extremes;
}

double relative_error(const Value& got, const Value& want) {
  double error = 0;
  double largest = 0;
  for_each_pair(got, want, [&](double a, double b) {
    if (!std::isfinite(a - b)) return;
    error = std::max(error, std::fabs(a - b));
    largest = std::max({largest, std::fabs(a), std::fabs(b)});
  });
  return error == 0 ? 0 : error / largest;
}

double relative_noise(const Value& got, const Value& want) {
  // Wider than the elements, whose squares may overflow.
  long double noise = 0;
  long double signal = 0;
  bool has_lost_element = false;
  const bool may_be_mask = is_numeric_tensor(want) && is_floating(want.element_type());
  bool has_unmasked = false;
  long double masked_noise = 0;
  long double masked_signal = 0;
  for_each_pair(got, want, [&](long double a, long double b) {
    const bool is_masked = may_be_mask && a < kMasked && b < kMasked;
    has_unmasked |= !is_masked;
    if (!std::isfinite(a) || !std::isfinite(b)) {
      has_lost_element |= !is_masked && a != b && !(std::isnan(a) && std::isnan(b));
      return;
    }
    (is_masked ? masked_noise : noise) += (a - b) * (a - b);
    (is_masked ? masked_signal : signal) += b * b;
  });
  // A mask lets something through. Otherwise these are ordinary large values.
  if (!has_unmasked) std::tie(noise, signal) = std::pair(masked_noise, masked_signal);
  const double ratio = noise == 0 ? 0 : signal == 0 ? 1 : static_cast<double>(std::sqrt(noise / signal));
  return has_lost_element ? std::max(ratio, 1.0) : ratio;
}

}  // namespace assay
