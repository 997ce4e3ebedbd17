#include "conformance/comparison/sampling/spread.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kSampledElements = 1024;
constexpr size_t kSampledRuns = 8;

double gap(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : a - b;
}

}  // namespace

Spread::Spread(const Tensor& centre) : centre_(as_reals(centre)), stride_(centre_.size() / kSampledElements | 1) {}

bool Spread::add(const Tensor& tensor) {
  const Tensor x = as_reals(tensor);
  if (x.type() != centre_.type() || x.shape() != centre_.shape()) return false;
  ++runs_;
  if (has_same_bits(x, centre_)) return true;
  if (!has_moved()) {
    for (Array<double>* totals : {&largest_, &magnitudes_, &squares_}) *totals = Array<double>(x.shape());
  }
  if (x.type() == ElementType::kString) {
    for (int64_t i = 0; i < x.size(); ++i) {
      if (x.strings()[i] != centre_.strings()[i]) largest_[i] = squares_[i] = HUGE_VAL;
    }
    return true;
  }
  const Array<const double> values = widen<double>(x);
  const Array<const double> centre = widen<double>(centre_);
  parallel_for(x.size(), 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double error = std::fabs(gap(values[i], centre[i]));
      largest_[i] = std::max(largest_[i], error);
      magnitudes_[i] += error;
      squares_[i] += error * error;
    }
  });
  if (samples_.size() == kSampledRuns) return true;
  std::vector<double>& sample = samples_.emplace_back();
  for (int64_t i = 0; i < x.size(); i += stride_) sample.push_back(gap(values[i], centre[i]));
  return true;
}

double Spread::deviation(int64_t i) const {
  // The squares may have left float64's range.
  return has_moved() ? std::clamp(std::sqrt(squares_[i] / runs_), largest_[i] / std::sqrt(runs_), largest_[i]) : 0;
}

bool Spread::is_two_valued(int64_t i) const {
  return !has_moved() || squares_[i] >= 0.98 * largest_[i] * magnitudes_[i];
}

// For standardized errors with correlation matrix C, it is trace(C)^2 / trace(C^2); and the dot product of two runs'
// errors has the variance trace(C^2).
double Spread::degrees_of_freedom() const {
  if (samples_.size() < 2) return 1;
  std::vector<std::vector<double>> rows(samples_.size());
  for (size_t k = 0; k < samples_[0].size(); ++k) {
    const double size = deviation(k * stride_);
    for (size_t run = 0; run < rows.size() && size > 0 && size < HUGE_VAL; ++run)
      rows[run].push_back(samples_[run][k] / size);
  }
  const auto dot = [&](size_t a, size_t b) {
    return std::inner_product(rows[a].begin(), rows[a].end(), rows[b].begin(), 0.0);
  };
  const auto count = static_cast<double>(rows.size());
  double own = 0;
  double mean = 0;
  double mean_square = 0;
  for (size_t a = 0; a < rows.size(); ++a) {
    own += dot(a, a) / count;
    for (size_t b = 0; b < a; ++b) {
      const double product = dot(a, b);
      mean += product * 2 / (count * (count - 1));
      mean_square += product * product * 2 / (count * (count - 1));
    }
  }
  // What all runs have in common, such as the centre's own quantization error, is no matter of chance.
  const double variance = rows.size() == kSampledRuns ? mean_square - mean * mean : mean_square;
  return std::max(1.0, variance > 0 ? std::min<double>(own * own / variance, rows[0].size()) : 1);
}

// By bisection on Chernoff's bound for the tail of the F distribution.
double deviation_ratio_limit(double upper_freedom, double lower_freedom, double probability) {
  const double both = upper_freedom + lower_freedom;
  const double wanted = 2 * math::log(probability);
  double low = 1;
  double high = 0x1p32;
  while (high > 1.02 * low) {
    const double f = std::sqrt(low * high);
    const double tail = upper_freedom * math::log(f) + both * math::log(both / (upper_freedom * f + lower_freedom));
    (tail > wanted ? low : high) = f;
  }
  return std::sqrt(high);
}

}  // namespace assay
