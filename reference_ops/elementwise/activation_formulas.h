#pragma once

#include <algorithm>
#include <cmath>
#include <span>

// The activation functions, for their own operators and for those that contain one. Each is within 4 ULP everywhere,
// keeps NaN, and gives its limit at an infinity.
namespace assay::formulas {

template <class T>
T relu(T x) {
  return x <= 0 ? 0 : x;
}

inline double leaky_relu(double x, double alpha) { return x < 0 ? alpha * x : x; }

inline double hard_sigmoid(double x, double alpha, double beta) {
  return std::clamp(std::fma(alpha, x, beta), 0.0, 1.0);
}

inline double hard_swish(double x) { return x >= 3 ? x : x <= -3 ? -0.0 : x * (x + 3) / 6; }

inline double softsign(double x) { return std::isinf(x) ? std::copysign(1.0, x) : x / (1 + std::fabs(x)); }

// These work on many values at once. `x` and `y` have one length, and may be the same.
void sigmoid(std::span<const double> x, std::span<double> y);
void softplus(std::span<const double> x, std::span<double> y);
// alpha * (e^x - 1) below zero, and gamma * x from there on.
void elu(std::span<const double> x, std::span<double> y, double alpha, double gamma = 1);
void celu(std::span<const double> x, std::span<double> y, double alpha);
void swish(std::span<const double> x, std::span<double> y, double alpha = 1);
void mish(std::span<const double> x, std::span<double> y);
void gelu(std::span<const double> x, std::span<double> y);
void gelu_tanh(std::span<const double> x, std::span<double> y);

}  // namespace assay::formulas
