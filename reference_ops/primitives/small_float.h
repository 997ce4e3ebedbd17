#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "reference_ops/base/element_type.h"

namespace assay {

// Codes and decodes the signed floating formats of 16 bits or fewer. Free of branches, so that loops over it vectorize.
class SmallFloat {
 public:
  explicit SmallFloat(const TypeInfo& format)
      : fraction_bits_(format.fraction_bits),
        sign_shift_(64 - format.bits),
        sign_(uint64_t{1} << (format.bits - 1)),
        lowest_field_(kBias + format.min_exponent),
        smallest_(std::bit_cast<double>((lowest_field_ - fraction_bits_) << kFraction)),
        ceiling_(2 * format.largest),
        largest_(magnitude_code(format.largest)) {
    switch (format.specials) {
      case Specials::kIeee:
        overflow_ = infinity_ = largest_ + 1;
        nan_ = infinity_ | (uint64_t{1} << (fraction_bits_ - 1));
        break;
      case Specials::kNanIsAllOnes:
        overflow_ = nan_ = sign_ - 1;
        break;
      case Specials::kNanIsMinusZero:
        overflow_ = nan_ = minus_zero_nan_ = sign_;
        break;
      case Specials::kNone:
        overflow_ = largest_;
        nan_ = sign_;  // minus zero, as the official data has it
    }
  }

  // To nearest, ties to even, in one step. Past the largest value: infinity, else NaN, else that value.
  uint64_t encode(double value) const {
    const double magnitude = std::fabs(value);
    const uint64_t code = magnitude_code(magnitude < ceiling_ ? magnitude : ceiling_);
    const uint64_t signed_code =
        (code > largest_ ? overflow_ : code) | (std::bit_cast<uint64_t>(value) >> 63 << 63 >> sign_shift_);
    const uint64_t finite = (code | minus_zero_nan_) == sign_ && code == 0 ? 0 : signed_code;
    return std::isnan(value) ? nan_ : finite;
  }

  double decode(uint64_t code) const {
    const uint64_t bits = code & (sign_ - 1);
    const double normal =
        std::bit_cast<double>((bits << (kFraction - fraction_bits_)) + ((lowest_field_ - 1) << kFraction));
    const double subnormal = static_cast<int32_t>(bits) * smallest_;
    double magnitude = bits >> fraction_bits_ == 0 ? subnormal : normal;
    magnitude = bits > largest_ ? std::numeric_limits<double>::quiet_NaN() : magnitude;
    magnitude = bits == infinity_ ? std::numeric_limits<double>::infinity() : magnitude;
    magnitude = code == minus_zero_nan_ ? std::numeric_limits<double>::quiet_NaN() : magnitude;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | ((code & sign_) << sign_shift_));
  }

 private:
  static constexpr uint64_t kFraction = 52;
  static constexpr uint64_t kBias = 1023;
  static constexpr uint64_t kNoCode = ~uint64_t{0};

  // Adding a power of two whose last place is the format's last place lets the hardware do the rounding.
  uint64_t magnitude_code(double magnitude) const {
    const uint64_t field = std::max(std::bit_cast<uint64_t>(magnitude) >> kFraction, lowest_field_);
    const uint64_t rounder = (field + kFraction - fraction_bits_) << kFraction;
    const uint64_t significand = std::bit_cast<uint64_t>(magnitude + std::bit_cast<double>(rounder)) - rounder;
    return ((field - lowest_field_) << fraction_bits_) + significand;
  }

  uint64_t fraction_bits_;
  uint64_t sign_shift_;
  uint64_t sign_;
  uint64_t lowest_field_;  // a double's exponent field at the format's smallest normal value
  double smallest_;
  double ceiling_;
  uint64_t largest_;
  uint64_t overflow_ = 0;
  uint64_t nan_ = 0;
  uint64_t infinity_ = kNoCode;
  uint64_t minus_zero_nan_ = kNoCode;
};

}  // namespace assay
