// The sums and extremes of one contiguous lane.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

constexpr size_t kPartials = 16;
constexpr size_t kLeafLength = 1024;

// Starts from -0, which leaves every term as it is.
template <class Term>
double leaf_sum(std::span<const double> values, const Term& term) {
  double total = -0.0;
  size_t i = 0;
  if (values.size() >= kPartials) {
    double partial[kPartials];
    for (size_t j = 0; j < kPartials; ++j) partial[j] = term(values[j]);
    for (i = kPartials; i + kPartials <= values.size(); i += kPartials) {
      for (size_t j = 0; j < kPartials; ++j) partial[j] += term(values[i + j]);
    }
    for (size_t j = 0; j < 8; ++j) partial[j] += partial[j + 8];
    for (size_t j = 0; j < 4; ++j) partial[j] += partial[j + 4];
    total = (partial[0] + partial[2]) + (partial[1] + partial[3]);
  }
  for (; i < values.size(); ++i) total += term(values[i]);
  return total;
}

template <class Term>
double pairwise_sum(std::span<const double> values, const Term& term) {
  if (values.empty()) return 0;
  if (values.size() <= kLeafLength) return vectorized([&] { return leaf_sum(values, term); });
  const size_t half = std::bit_floor(values.size() - 1);
  return pairwise_sum(values.first(half), term) + pairwise_sum(values.subspan(half), term);
}

// An integer that orders doubles as they order themselves. It is its own inverse.
int64_t ordered(int64_t bits) { return bits ^ static_cast<int64_t>(static_cast<uint64_t>(bits >> 63) >> 1); }

// The least and the greatest value; both NaN if any value is.
std::pair<double, double> extremes(std::span<const double> values) {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto [low, high] = vectorized([values] {
    int64_t least = ordered(std::bit_cast<int64_t>(kInfinity));
    int64_t greatest = ordered(std::bit_cast<int64_t>(-kInfinity));
    for (const double value : values) {
      const int64_t key = ordered(std::bit_cast<int64_t>(value));
      least = std::min(least, key);
      greatest = std::max(greatest, key);
    }
    return std::pair(std::bit_cast<double>(ordered(least)), std::bit_cast<double>(ordered(greatest)));
  });
  if (std::isnan(low) || std::isnan(high)) return {std::nan(""), std::nan("")};
  return {low, high};
}

}  // namespace

double sum(std::span<const double> values) {
  return pairwise_sum(values, [](double value) { return value; });
}

double sum_of_squares(std::span<const double> values) {
  return pairwise_sum(values, [](double value) { return value * value; });
}

double maximum(std::span<const double> values) { return extremes(values).second; }
double minimum(std::span<const double> values) { return extremes(values).first; }

}  // namespace assay
