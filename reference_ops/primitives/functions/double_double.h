#pragma once

#include <cmath>

namespace assay {

// A number held as the sum of a double and a far smaller one, for the few steps where one rounding is too many.
// Only for finite values.
struct DoubleDouble {
  double high;
  double low = 0;
};

inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

inline DoubleDouble exact_product(double a, double b) {
  const double product = a * b;
  return {product, std::fma(a, b, -product)};
}

inline DoubleDouble operator+(DoubleDouble a, double b) {
  const DoubleDouble sum = exact_sum(a.high, b);
  return {sum.high, sum.low + a.low};
}

inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) { return DoubleDouble{a.high, a.low + b.low} + b.high; }

inline DoubleDouble operator*(DoubleDouble a, double b) {
  const DoubleDouble product = exact_product(a.high, b);
  return {product.high, std::fma(a.low, b, product.low)};
}

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble product = a * b.high;
  return {product.high, std::fma(a.high, b.low, product.low)};
}

inline double rounded_quotient(DoubleDouble a, DoubleDouble b) {
  const double inverse = 1 / b.high;
  const double guess = a.high * inverse;
  const double remainder = std::fma(-guess, b.high, a.high) + std::fma(-guess, b.low, a.low);
  return std::fma(remainder, inverse, guess);
}

}  // namespace assay
