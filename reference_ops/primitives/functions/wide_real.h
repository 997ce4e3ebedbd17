#pragma once

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/functions/elementary.h"

namespace assay {

// A double with an exponent of its own, for a formula whose steps leave double's range though its result does not.
// Each operation rounds as double's would. It is slow, so a kernel turns to it only where plain arithmetic has failed.
class WideReal {
 public:
  // value * 2^exponent
  WideReal(double value = 0, int exponent = 0) : fraction_(value) {  // NOLINT(google-explicit-constructor)
    if (value == 0 || !std::isfinite(value)) return;
    fraction_ = std::frexp(value, &exponent_);
    exponent_ += exponent;
  }

  explicit operator double() const { return std::ldexp(fraction_, exponent_); }

  friend WideReal operator*(WideReal a, WideReal b) { return {a.fraction_ * b.fraction_, a.exponent_ + b.exponent_}; }
  friend WideReal operator/(WideReal a, WideReal b) { return {a.fraction_ / b.fraction_, a.exponent_ - b.exponent_}; }
  friend WideReal operator-(WideReal a, WideReal b) { return a + WideReal(-b.fraction_, b.exponent_); }
  friend WideReal operator+(WideReal a, WideReal b) {
    const int top = a.fraction_ == 0   ? b.exponent_
                    : b.fraction_ == 0 ? a.exponent_
                                       : std::max(a.exponent_, b.exponent_);
    return {std::ldexp(a.fraction_, a.exponent_ - top) + std::ldexp(b.fraction_, b.exponent_ - top), top};
  }

  WideReal sqrt() const {
    const int odd = exponent_ & 1;
    return {std::sqrt(std::ldexp(fraction_, odd)), (exponent_ - odd) / 2};
  }

  // `power` has a float's precision, as attributes do, so that its product with the exponent is exact.
  WideReal pow(double power) const {
    if (fraction_ == 0 || !std::isfinite(fraction_) || !std::isfinite(power))
      return math::pow(std::ldexp(fraction_, std::clamp(exponent_, -2, 2)), power);
    // With the base between the roots of 1/2 and 2, the two factors cannot leave the range in opposite directions.
    const int shift = std::fabs(fraction_) < M_SQRT1_2 ? 1 : 0;
    const double base = std::ldexp(std::fabs(fraction_), shift);
    const double twos = (exponent_ - shift) * power;
    const double sign = math::pow(std::copysign(1, fraction_), power);
    constexpr int kFarOut = 4000;
    if (const double size = twos + power * math::log(base) * M_LOG2E; std::fabs(size) > kFarOut)
      return {sign, size > 0 ? kFarOut : -kFarOut};
    const WideReal quarter = math::pow(base, power / 4);
    const double whole = std::floor(twos);
    return (quarter * quarter) * (quarter * quarter) *
           WideReal(sign * math::pow(2, twos - whole), static_cast<int>(whole));
  }

 private:
  double fraction_;
  int exponent_ = 0;
};

}  // namespace assay
