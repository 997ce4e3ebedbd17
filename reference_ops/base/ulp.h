#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference_ops/base/element_type.h"

namespace assay {

// `ulp` for one type, without branches, for loops over every element.
class UlpOf {
 public:
  explicit UlpOf(ElementType type) {
    if (!is_floating(type)) return;
    largest_ = info(type).largest;
    least_normal_ = power_of_two(info(type).min_exponent);
    last_place_ = power_of_two(-info(type).fraction_bits);
  }

  double operator()(double value) const {
    const double magnitude = std::fabs(value) < largest_ ? std::fabs(value) : largest_;
    const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) >> 52 << 52);
    return std::max(binade, least_normal_) * last_place_;
  }

 private:
  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  double largest_ = 0;
  double least_normal_ = 1;
  double last_place_ = 1;
};

}  // namespace assay
