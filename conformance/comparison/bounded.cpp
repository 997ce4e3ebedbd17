#include "conformance/comparison/bounded.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "absl/strings/str_format.h"
#include "reference_ops/base/ulp.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

using Kind = Allowance::Kind;

// Rounding to nearest has no bias; truncation shrinks values by half a unit on average.
constexpr double kBiasLimit = 0.35;
constexpr size_t kBiasSamples = 256;
constexpr double kBiasWidestUlps = 2;

// Where the typical error was sampled, one element counts for no more than this many times it.
constexpr double kSampledCap = 3;

constexpr double kMajoritySpreads = 4;
constexpr int64_t kMajoritySamples = 16;

constexpr double kLeanDeviations = 5;
constexpr int64_t kLeanSamples = 1 << 16;

// The formulas on one element. It is a small value, so that their loops run on vectors.
struct Gauge {
  UlpOf ulp;
  double underflow;
  double half;  // of a step, or zero for whole numbers

  double allowed(double worst) const { return worst + underflow; }

  // Half a step of the type where the backend's unrounded value may lie.
  double rounding(double exact, double worst) const { return half * ulp(std::fabs(exact) + allowed(worst)); }

  // The error over what is allowed, where all is finite.
  double ratio(double got, double exact, double worst) const {
    // Steps halve below a power of two, so half a step of its own would reach the value before it.
    const bool steps_halve = (worst == 0) & (ulp(got) < ulp(exact));
    return std::fabs(got - exact) / (allowed(worst) + rounding(exact, worst) * (steps_halve ? 0.5 : 1));
  }

  // The typical error with its last rounding. Not `rounding`: over a recurrence the worst case dwarfs the values.
  double spread(double exact, double typical) const {
    const double with_rounding = typical + ulp(std::fabs(exact) + typical) / 2;
    return std::isfinite(typical) ? with_rounding : HUGE_VAL;
  }
};

Gauge gauge_of(ElementType type, const BoundedOutput& bound) {
  return {UlpOf(type), is_floating(type) ? bound.underflow : 0, is_floating(type) ? 0.5 : 0};
}

// The elements of one output, side by side.
struct Columns {
  ElementType type;
  Array<const double> got;
  Array<const double> exact;
  const BoundedOutput& bound;
  Gauge gauge = gauge_of(type, bound);

  double allowed(int64_t i) const { return gauge.allowed(bound.allowance.worst[i]); }
  double spread(int64_t i) const { return gauge.spread(exact[i], (*bound.allowance.typical)[i] + bound.underflow); }

  // For an element whose ratio is above 1, or NaN.
  double excess(int64_t i, double ratio) const {
    if (same(got[i], exact[i]) || allowed(i) == HUGE_VAL) return 0;
    if (!std::isfinite(exact[i])) return same(got[i], round_to(type, exact[i])) ? 0 : HUGE_VAL;
    // A type without infinities saturates, or has a NaN, for what it cannot hold.
    if (is_floating(type) && same(got[i], round_to(type, exact[i]))) return 0;
    if (std::isfinite(got[i])) return ratio;
    // An overflow is right if some allowed value overflows so.
    return same(got[i], round_to(type, exact[i] + std::copysign(allowed(i), exact[i]))) ? 0 : HUGE_VAL;
  }

  bool is_measurable(int64_t i) const {
    return std::isfinite(got[i]) && std::isfinite(exact[i]) && allowed(i) < HUGE_VAL;
  }
};

Columns columns_of(const Tensor& got, const BoundedOutput& bound) {
  const Tensor exact = as_reals(bound.exact.tensor());
  return {exact.type(), widen<double>(as_reals(got)), widen<double>(exact), bound};
}

// `formula` on each element of `first` and of operands that have as many.
template <class F, class... Rest>
Array<double> for_elements(const F& formula, const Tensor& first, const Rest&... rest) {
  return Array<double>(map<double, double, std::conditional_t<true, double, Rest>...>(
      Tensor(ElementType::kFloat64, first.shape()), formula, first, rest.reshaped(first.shape())...));
}

std::optional<std::string> mean_square_fault(const Columns& columns) {
  const std::optional<MeanSquareTest> test = mean_square_test(columns.bound);
  if (!test) return std::nullopt;
  double squares = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < columns.exact.size(); ++i) {
    if (test->spread[i] == HUGE_VAL || !std::isfinite(columns.got[i])) continue;
    const double ratio = std::min(std::fabs(columns.got[i] - columns.exact[i]) / test->spread[i], test->cap);
    squares += ratio * ratio;
    ++count;
  }
  const double rms = std::sqrt(squares / count);
  if (count == 0 || rms <= test->limit) return std::nullopt;
  return absl::StrFormat(
      "each element is within its bound, but the root mean square error is %s%.3g times its tolerance",
      rms > 0.8 * test->cap ? "over " : "", rms);
}

// For the elements that have no worst case. Any one of them may be far off, but not most.
std::optional<std::string> majority_fault(const Columns& columns) {
  if (!columns.bound.allowance.typical || !is_floating(columns.type)) return std::nullopt;
  int64_t count = 0;
  int64_t far = 0;
  for (int64_t i = 0; i < columns.exact.size(); ++i) {
    if (columns.allowed(i) < HUGE_VAL) continue;
    const double reach = kMajoritySpreads * columns.spread(i);
    if (!(std::fabs(columns.exact[i]) + reach <= info(columns.type).largest)) continue;
    ++count;
    far += std::fabs(columns.got[i] - columns.exact[i]) <= reach ? 0 : 1;
  }
  if (count < kMajoritySamples || 2 * far <= count) return std::nullopt;
  return absl::StrFormat("%d of %d elements have an error of over %g times the typical rounding error", far, count,
                         kMajoritySpreads);
}

std::optional<std::string> bias_fault(const Columns& columns) {
  if (!is_floating(columns.type) || columns.type == ElementType::kFloat64) return std::nullopt;
  std::unordered_set<double> seen;
  double shrinkage = 0;
  double of_rounding = 0;
  double slack = 0;
  for (int64_t i = 0; i < columns.exact.size() && seen.size() < 16 * kBiasSamples; ++i) {
    const double step = columns.gauge.ulp(columns.exact[i]);
    if (columns.allowed(i) > kBiasWidestUlps * step || !columns.is_measurable(i) ||
        !seen.insert(columns.exact[i]).second)
      continue;
    shrinkage += (std::fabs(columns.exact[i]) - std::fabs(columns.got[i])) / step;
    of_rounding += (std::fabs(columns.exact[i]) - std::fabs(round_to(columns.type, columns.exact[i]))) / step;
    // In float32, what is allowed may be an approximation that leans one way.
    if (columns.type == ElementType::kFloat32) slack += columns.allowed(i) / step;
  }
  // Correct rounding leans too where every value has the same remainder, as when a small constant is added.
  slack += std::max(0.0, of_rounding - kBiasLimit / 4 * seen.size());
  if (seen.size() < kBiasSamples || shrinkage - slack <= kBiasLimit * seen.size()) return std::nullopt;
  return absl::StrFormat("values are smaller than exact by %.2f ULP on average, as if truncated and not rounded",
                         shrinkage / seen.size());
}

// A weighted least-squares fit of the errors to the direction that the rule names.
std::optional<std::string> lean_fault(const Columns& columns) {
  const Allowance& allowance = columns.bound.allowance;
  if (!allowance.lean || !allowance.typical) return std::nullopt;
  const Lean& lean = *allowance.lean;
  // Equal values are rounded alike, so they count once.
  std::unordered_set<double> seen;
  double got = 0, once = 0, stepwise = 0, systematic = 0, variance = 0;
  for (int64_t i = 0; i < columns.exact.size(); i += columns.exact.size() / kLeanSamples | 1) {
    const double exact = columns.exact[i];
    const double nearest = round_to(columns.type, exact);
    if (!columns.is_measurable(i) || !std::isfinite(nearest + lean.stepwise[i] + lean.direction[i]) ||
        !seen.insert(exact).second)
      continue;
    const double spread = columns.spread(i);
    const double weight = lean.direction[i] / spread / spread;
    got += weight * (columns.got[i] - exact);
    once += weight * (nearest - exact);
    stepwise += weight * (lean.stepwise[i] - exact);
    systematic += std::fabs(weight) * lean.systematic[i];
    variance += weight * lean.direction[i];
  }
  // Rounding itself leans where the values hardly change, as under a factor close to 1.
  const auto [least, most] = std::minmax({0.0, once, stepwise});
  const double beyond = std::max(got - most, least - got) - systematic;
  if (seen.size() < kBiasSamples || !(beyond > kLeanDeviations * std::sqrt(variance))) return std::nullopt;
  return absl::StrFormat(
      "each element is within its bound, but the output is systematically scaled %s, as by a wrong epsilon, by %.3g "
      "standard deviations",
      got > 0 ? "up" : "down", beyond / std::sqrt(variance));
}

BoundVerdict check_elements(const Tensor& tensor, const BoundedOutput& bound) {
  const Tensor got = as_reals(tensor);
  const Tensor exact = as_reals(bound.exact.tensor());
  const Columns columns = columns_of(got, bound);
  const auto ratio = [gauge = columns.gauge](double a, double b, double worst) { return gauge.ratio(a, b, worst); };
  const Array<double> excess = for_elements(ratio, columns.got, columns.exact, bound.allowance.worst);
  for (int64_t i = 0; i < exact.size(); ++i) {
    if (!(excess[i] <= 1)) excess[i] = columns.excess(i, excess[i]);
  }
  if (is_integer(exact.type()) && info(exact.type()).bits == 64) {
    // Doubles cannot tell large neighbours apart.
    const Array<const uint64_t> a = widen<uint64_t>(got);
    const Array<const uint64_t> b = widen<uint64_t>(exact);
    for (int64_t i = 0; i < exact.size(); ++i)
      excess[i] = a[i] != b[i] && columns.allowed(i) == 0 ? HUGE_VAL : excess[i];
  }
  BoundVerdict verdict{std::nullopt, std::max(maximum(excess.span()), 0.0), excess};
  if (!(verdict.worst_ratio <= 1)) verdict.mismatch = describe_excess(got, exact, excess);
  if (verdict.mismatch) {
    verdict.mismatch->message += verdict.worst_ratio > 1e6
                                     ? ", over 1e+06 times its bound"
                                     : absl::StrFormat(", %.3g times its bound", verdict.worst_ratio);
    return verdict;
  }
  std::optional<std::string> fault = mean_square_fault(columns);
  if (!fault) fault = majority_fault(columns);
  if (!fault) fault = bias_fault(columns);
  if (!fault) fault = lean_fault(columns);
  if (fault) verdict.mismatch = Mismatch{*fault, map_errors(excess)};
  return verdict;
}

// A string is either free or exact.
BoundVerdict check_strings(const Tensor& got, const BoundedOutput& bound) {
  const Tensor& exact = bound.exact.tensor();
  Tensor want = Tensor::like(exact, exact.shape());
  for (int64_t i = 0; i < exact.size(); ++i)
    want.mutable_strings()[i] = (bound.allowance.worst[i] < HUGE_VAL ? exact : got).strings()[i];
  const std::optional<Mismatch> mismatch = compare(got, want, kEqual);
  return {mismatch, mismatch ? HUGE_VAL : 0};
}

BoundVerdict check_parts(const Value& got, const BoundedOutput& bound) {
  const std::vector<Tensor> parts = parts_of(got);
  BoundVerdict all;
  for (size_t i = 0; i < parts.size() && !all.mismatch; ++i) {
    BoundVerdict verdict = check_bound(parts[i], bound.parts[i]);
    all.worst_ratio = std::max(all.worst_ratio, verdict.worst_ratio);
    all.mismatch = std::move(verdict.mismatch);
    if (all.mismatch) all.mismatch->message = text("tensor ", i, " of it: ", all.mismatch->message);
  }
  return all;
}

bool has_layout_of(const Value& got, const Value& want) {
  return same_structure(got, want) &&
         std::ranges::equal(parts_of(got), parts_of(want),
                            [](const Tensor& a, const Tensor& b) { return !compare_layout(a, b); });
}

}  // namespace

BoundVerdict check_bound(const Value& wrapped, const BoundedOutput& bound) {
  const Value got = unwrapped(wrapped);
  const Value exact = unwrapped(bound.exact);
  const bool is_tensor = exact.kind() == ValueKind::kTensor;
  const bool has_layout = has_layout_of(got, exact);
  // A tensor's type is never open.
  const bool has_type = !is_tensor || (got.kind() == exact.kind() && got.element_type() == exact.element_type());
  if (bound.allowance.kind == Kind::kAnything && has_type) return {.has_other_shape = !has_layout};
  if (bound.allowance.shape_may_differ && has_type && got.kind() == exact.kind() && !has_layout)
    return {.has_other_shape = true};
  if (has_layout && !bound.parts.empty()) return check_parts(got, bound);
  if (has_layout && bound.allowance.kind == Kind::kBounded)
    return (got.element_type() == ElementType::kString ? check_strings : check_elements)(got.tensor(), bound);

  const Value want = rounded(exact);
  std::optional<Mismatch> mismatch = compare(got, want, {.rtol = 0, .atol = 0, .signed_zeros = bound.signed_zeros});
  if (!mismatch || !has_layout || !is_tensor || !is_floating(got.element_type()))
    return {mismatch, mismatch ? HUGE_VAL : 0};
  // Gives the errors a size, and lets a subnormal be flushed.
  BoundVerdict verdict =
      check_elements(got.tensor(), {want, {Kind::kBounded, Array<double>(want.tensor().shape())}, bound.underflow});
  if (!verdict.mismatch && bound.signed_zeros) verdict.mismatch = compare_zeros(got.tensor(), want.tensor());
  return verdict;
}

Demand demand_of(const BoundedOutput& bound) {
  Demand demand;
  for (const BoundedOutput& part : bound.parts) demand += demand_of(part);
  if (!bound.parts.empty()) return demand;
  for (const Tensor& part : parts_of(bound.exact)) demand.elements += as_reals(part).size();
  const Allowance& allowance = bound.allowance;
  if (allowance.kind == Kind::kAnything) return {0, std::max<int64_t>(demand.elements, 1)};
  if (allowance.kind == Kind::kExact) return {demand.elements, demand.elements};
  const ElementType type = bound.exact.element_type();
  const bool is_whole = is_numeric(type) && !is_floating(type);
  const double whole_range = is_whole ? 1.0 * largest_integer(type) - 1.0 * lowest_integer(type) : HUGE_VAL;
  demand.demanded = std::ranges::count_if(allowance.worst, [=](double allowed) { return allowed < whole_range; });
  if (!allowance.typical || is_whole) return demand;
  // The others may be judged by their majority.
  const int64_t with_typical = std::ranges::count_if(*allowance.typical, [](double usual) { return usual < HUGE_VAL; });
  if (with_typical - demand.demanded >= kMajoritySamples) demand.demanded = with_typical;
  return demand;
}

std::optional<MeanSquareTest> mean_square_test(const BoundedOutput& bound) {
  if (!bound.allowance.typical) return std::nullopt;
  const Tensor exact = as_reals(bound.exact.tensor());
  const bool is_real = is_floating(exact.type());
  if (!is_real && !bound.allowance.sampled) return std::nullopt;
  // What the type cannot hold may have saturated.
  const auto spread = [gauge = gauge_of(exact.type(), bound), underflow = bound.underflow,
                       largest = info(is_real ? exact.type() : ElementType::kFloat64).largest](
                          double value, double worst, double typical) {
    const double usual = gauge.spread(value, typical + underflow);
    return ((std::fabs(value) <= largest) & (gauge.allowed(worst) < HUGE_VAL)) ? usual : HUGE_VAL;
  };
  MeanSquareTest test{for_elements(spread, exact, bound.allowance.worst, *bound.allowance.typical),
                      bound.allowance.sampled ? kSampledCap : HUGE_VAL};
  const int64_t count = std::ranges::count_if(test.spread, [](double usual) { return usual < HUGE_VAL; });
  // A few elements may all be unlucky.
  test.limit = 1 + 4 / std::sqrt(std::max<int64_t>(count, 1));
  return test;
}

double smallest_caught_error(const BoundedOutput& bound, bool is_shared) {
  double least = HUGE_VAL;
  for (const BoundedOutput& part : bound.parts) least = std::min(least, smallest_caught_error(part, is_shared));
  if (bound.exact.kind() != ValueKind::kTensor || !is_floating(as_reals(bound.exact.tensor()).type())) return least;
  const Array<const double> exact = widen<double>(as_reals(bound.exact.tensor()));
  const Array<double> allowed = absolute_tolerance(bound);
  const std::optional<MeanSquareTest> test = mean_square_test(bound);
  std::vector<double> shares;
  for (int64_t i = 0; i < exact.size(); ++i) {
    if (!std::isfinite(exact[i]) || exact[i] == 0 || allowed[i] == HUGE_VAL) continue;
    const double together = is_shared && test && test->limit < test->cap ? test->limit * test->spread[i] : HUGE_VAL;
    shares.push_back(std::max(std::min(allowed[i], together), ulp(exact.type(), exact[i])) / std::fabs(exact[i]));
  }
  if (shares.empty()) return least;
  const auto median = shares.begin() + std::ssize(shares) / 2;
  std::ranges::nth_element(shares, median);
  return *median;
}

bool is_same_bound(const BoundedOutput& a, const BoundedOutput& b) {
  if (a.allowance.kind != b.allowance.kind || compare(a.exact, b.exact, kEqual)) return false;
  return a.allowance.kind != Kind::kBounded || std::ranges::equal(a.allowance.worst, b.allowance.worst);
}

BoundedOutput widened_to(const Tolerance& tolerance, BoundedOutput bound) {
  if (bound.allowance.kind == Kind::kAnything || bound.exact.kind() != ValueKind::kTensor ||
      !is_floating(bound.exact.element_type()))
    return bound;
  const Array<const double> exact = widen<double>(bound.exact.tensor());
  const Array<double> worst = absolute_tolerance(bound);
  for (int64_t i = 0; i < worst.size(); ++i) {
    if (std::isfinite(exact[i])) worst[i] = std::max(worst[i], tolerance.atol + tolerance.rtol * std::fabs(exact[i]));
  }
  bound.allowance = {Kind::kBounded, worst};
  return bound;
}

Array<double> absolute_tolerance(const BoundedOutput& bound) {
  const Tensor exact = as_reals(bound.exact.tensor());
  Array<double> tolerance(exact.shape());
  if (bound.allowance.kind == Kind::kAnything) std::ranges::fill(tolerance, HUGE_VAL);
  if (bound.allowance.kind != Kind::kBounded) return tolerance;
  const Columns columns = columns_of(rounded(exact), bound);
  for (int64_t i = 0; i < exact.size(); ++i) {
    tolerance[i] = columns.is_measurable(i)
                       ? columns.allowed(i) + columns.gauge.rounding(columns.exact[i], bound.allowance.worst[i]) +
                             std::fabs(columns.got[i] - columns.exact[i])
                       : columns.allowed(i);
  }
  return tolerance;
}

BoundedOutput centred_on(const Value& stored, BoundedOutput bound) {
  // A stored value that is itself within the bound came from another correct implementation.
  if (!check_bound(stored, bound).mismatch) return bound;
  if (!has_layout_of(stored, bound.exact)) return {stored};
  const std::vector<Tensor> parts = parts_of(stored);
  for (size_t i = 0; i < bound.parts.size(); ++i) bound.parts[i] = centred_on(parts[i], bound.parts[i]);
  bound.allowance.lean.reset();
  bound.exact = bound.exact.kind() == ValueKind::kTensor ? unwrapped(stored) : stored;
  return bound;
}

}  // namespace assay
