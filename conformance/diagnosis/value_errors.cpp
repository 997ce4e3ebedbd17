#include "conformance/diagnosis/value_errors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {
namespace {

// Exporters write a masked score as -10000 or as the lowest value of the type, and add it to an ordinary one.
constexpr double kMasked = -9000;

constexpr int64_t kPairBlock = 1024;

// In blocks, so that no large tensor is widened whole.
template <class F>
void for_each_block_pair(const Value& a, const Value& b, const F& visit) {
  if (!is_numeric_tensor(a) || !is_numeric_tensor(b) || a.tensor().shape() != b.tensor().shape()) return;
  std::array<double, kPairBlock> left;
  std::array<double, kPairBlock> right;
  for (int64_t start = 0; start < a.tensor().size(); start += kPairBlock) {
    const size_t count = std::min(kPairBlock, a.tensor().size() - start);
    read(a.tensor(), start, std::span(left.data(), count));
    if (&a != &b) read(b.tensor(), start, std::span(right.data(), count));
    visit(left.data(), &a != &b ? right.data() : left.data(), count);
  }
}

template <class F>
void for_each_pair(const Value& a, const Value& b, const F& visit) {
  for_each_block_pair(a, b, [&](const double* left, const double* right, size_t count) {
    for (size_t i = 0; i < count; ++i) visit(left[i], right[i]);
  });
}

// The largest magnitude of `term(i)`, or NaN if one is NaN. Magnitudes order as their bits do, and a compiler turns
// a maximum of integers into vector code.
template <class F>
double largest_term(size_t count, const F& term) {
  return vectorized([&] {
    int64_t largest = 0;
    for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::bit_cast<int64_t>(term(i)) & INT64_MAX);
    return std::bit_cast<double>(largest);
  });
}

}  // namespace

bool is_numeric_tensor(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_numeric(value.element_type());
}

bool is_narrow(const Value& value, int bits) {
  if (!is_numeric_tensor(value) || !is_floating(value.element_type())) return false;
  return info(value.element_type()).bits >= 16 && info(value.element_type()).bits <= bits;
}

Extremes extremes_of(const Value& value) {
  Extremes extremes;
  for_each_block_pair(value, value, [&](const double* x, const double*, size_t count) {
    double largest = largest_term(count, [x](size_t i) { return x[i]; });
    if (!std::isfinite(largest)) {
      extremes.has_nan |= std::isnan(largest);
      extremes.has_infinity |= std::any_of(x, x + count, [](double v) { return std::isinf(v); });
      largest = largest_term(count, [x](size_t i) { return std::isfinite(x[i]) ? x[i] : 0.0; });
    }
    extremes.largest = std::max(extremes.largest, largest);
  });
  return extremes;
}

double relative_error(const Value& got, const Value& want) {
  double error = 0;
  double largest = 0;
  for_each_block_pair(got, want, [&](double* a, double* b, size_t count) {
    const auto gap = [a, b](size_t i) { return a[i] - b[i]; };
    double widest = largest_term(count, gap);
    if (!std::isfinite(widest)) {
      for (size_t i = 0; i < count; ++i) {
        if (!std::isfinite(gap(i))) a[i] = b[i] = 0;
      }
      widest = largest_term(count, gap);
    }
    error = std::max(error, widest);
    for (const double* x : {a, b}) largest = std::max(largest, largest_term(count, [x](size_t i) { return x[i]; }));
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
