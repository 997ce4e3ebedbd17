#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace assay {

// A running product with an exponent of its own, so that only its final value can overflow or underflow.
class ScaledProduct {
 public:
  void multiply(double factor) {
    const double plain = fraction_ * factor;
    if (std::isnormal(plain) || fraction_ == 0 || !std::isfinite(fraction_) || !std::isfinite(factor)) [[likely]] {
      fraction_ = plain;
      return;
    }
    int own = 0;
    int other = 0;
    fraction_ = std::frexp(fraction_, &own) * std::frexp(factor, &other);
    exponent_ += own + other;
  }

  void multiply_by_power_of_two(int64_t exponent) { exponent_ += exponent; }

  double value() const {
    constexpr int64_t kBeyondRange = 2200;
    if (exponent_ == 0) return fraction_;
    if (exponent_ < -kBeyondRange) return fraction_ * (std::isinf(fraction_) ? 1 : 0);
    return std::ldexp(fraction_, static_cast<int>(std::min(exponent_, kBeyondRange)));
  }

 private:
  double fraction_ = 1;
  int64_t exponent_ = 0;
};

}  // namespace assay
