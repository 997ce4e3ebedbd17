#include "conformance/comparison/bounded.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "absl/strings/str_format.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

using Kind = Allowance::Kind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Rounding to nearest has no bias; truncation shrinks values by half a unit on average.
constexpr double kBiasLimit = 0.35;
constexpr size_t kBiasSamples = 256;
constexpr double kBiasWidestUlps = 2;

constexpr double kMajoritySpreads = 4;
constexpr int64_t kMajoritySamples = 16;

constexpr double kLeanDeviations = 5;
constexpr int64_t kLeanSamples = 1 << 16;

bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// The elements of one output, side by side.
struct Columns {
  ElementType type;
  Array<const double> got;
  Array<const double> exact;
  const BoundedOutput& bound;

  double allowed(int64_t i) const { return bound.allowance.worst[i] + (is_floating(type) ? bound.underflow : 0); }

  // Half a step of the type where the backend's unrounded value may lie.
  double rounding(int64_t i) const { return is_floating(type) ? ulp(type, std::fabs(exact[i]) + allowed(i)) / 2 : 0; }

  double excess(int64_t i) const {
    if (same(got[i], exact[i]) || allowed(i) == kInfinity) return 0;
    if (!std::isfinite(exact[i])) return same(got[i], round_to(type, exact[i])) ? 0 : kInfinity;
    // Steps halve below a power of two, so half a step of its own would reach the value before it.
    const bool steps_halve =
        bound.allowance.worst[i] == 0 && std::isfinite(got[i]) && ulp(type, got[i]) < ulp(type, exact[i]);
    const double ratio = std::fabs(got[i] - exact[i]) / (allowed(i) + rounding(i) / (steps_halve ? 2 : 1));
    // A type without infinities saturates, or has a NaN, for what it cannot hold.
    if (!(ratio <= 1) && is_floating(type) && same(got[i], round_to(type, exact[i]))) return 0;
    if (std::isfinite(got[i])) return ratio;
    // An overflow is right if some allowed value overflows so.
    return same(got[i], round_to(type, exact[i] + std::copysign(allowed(i), exact[i]))) ? 0 : kInfinity;
  }

  // The typical error with its last rounding. Not `rounding`: over a recurrence the worst case dwarfs the values.
  double spread(int64_t i) const {
    const double typical = (*bound.allowance.typical)[i] + bound.underflow;
    return std::isfinite(typical) ? typical + ulp(type, std::fabs(exact[i]) + typical) / 2 : kInfinity;
  }

  bool is_measurable(int64_t i) const {
    return std::isfinite(got[i]) && std::isfinite(exact[i]) && allowed(i) < kInfinity;
  }
};

std::optional<std::string> mean_square_fault(const Columns& columns) {
  if (!columns.bound.allowance.typical || !is_floating(columns.type)) return std::nullopt;
  double squares = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < columns.exact.size(); ++i) {
    // What the type cannot hold may have saturated.
    if (!columns.is_measurable(i) || std::fabs(columns.exact[i]) > info(columns.type).largest) continue;
    const double ratio = (columns.got[i] - columns.exact[i]) / columns.spread(i);
    squares += ratio * ratio;
    ++count;
  }
  const double rms = std::sqrt(squares / count);
  // A few elements may all be unlucky.
  if (count == 0 || rms <= 1 + 4 / std::sqrt(count)) return std::nullopt;
  return absl::StrFormat(
      "each element is within its worst-case bound, but together they err %.3g times as much as rounding can", rms);
}

// For the elements that have no worst case. Any one of them may be far off, but not most.
std::optional<std::string> majority_fault(const Columns& columns) {
  if (!columns.bound.allowance.typical || !is_floating(columns.type)) return std::nullopt;
  int64_t count = 0;
  int64_t far = 0;
  for (int64_t i = 0; i < columns.exact.size(); ++i) {
    if (columns.allowed(i) < kInfinity) continue;
    const double reach = kMajoritySpreads * columns.spread(i);
    if (!(std::fabs(columns.exact[i]) + reach <= info(columns.type).largest)) continue;
    ++count;
    far += std::fabs(columns.got[i] - columns.exact[i]) <= reach ? 0 : 1;
  }
  if (count < kMajoritySamples || 2 * far <= count) return std::nullopt;
  return absl::StrFormat("%d of %d elements err more than %g times as much as rounding typically does", far, count,
                         kMajoritySpreads);
}

std::optional<std::string> bias_fault(const Columns& columns) {
  if (!is_floating(columns.type) || columns.type == ElementType::kFloat64) return std::nullopt;
  std::unordered_set<double> seen;
  double shrinkage = 0;
  double of_rounding = 0;
  double slack = 0;
  for (int64_t i = 0; i < columns.exact.size() && seen.size() < 16 * kBiasSamples; ++i) {
    const double step = ulp(columns.type, columns.exact[i]);
    if (!columns.is_measurable(i) || columns.allowed(i) > kBiasWidestUlps * step ||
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
      "each element is within its bound, but together they are scaled %s, as by a wrong epsilon, by %.3g times what "
      "chance gives",
      got > 0 ? "up" : "down", beyond / std::sqrt(variance));
}

}  // namespace

BoundVerdict check_bound(const Value& got, const BoundedOutput& bound) {
  // Backends differ in whether they wrap a present optional.
  if (got.kind() == ValueKind::kOptional && got.optional().content) return check_bound(*got.optional().content, bound);
  if (bound.allowance.kind == Kind::kAnything) {
    // A tensor's type is never open.
    const bool has_its_type = got.kind() == ValueKind::kTensor && got.element_type() == bound.exact.element_type();
    if (bound.exact.kind() != ValueKind::kTensor || has_its_type) return {};
    return {compare(got, bound.exact, kEqual), kInfinity};
  }
  const bool has_elements = got.kind() == ValueKind::kTensor && bound.exact.kind() == ValueKind::kTensor &&
                            !compare_layout(got.tensor(), bound.exact.tensor());
  if (bound.allowance.kind == Kind::kExact || !has_elements) {
    std::optional<Mismatch> mismatch = compare(got, rounded(bound.exact), kEqual);
    if (!mismatch || !has_elements || !is_floating(got.element_type())) return {mismatch, mismatch ? kInfinity : 0};
    // Gives the errors a size, and lets a subnormal be flushed.
    const Tensor want = rounded(bound.exact.tensor());
    return check_bound(got, {want, {Kind::kBounded, Array<double>(want.shape())}, bound.underflow});
  }

  const Tensor& exact = bound.exact.tensor();
  const Columns columns{exact.type(), widen<double>(got.tensor()), widen<double>(exact), bound};
  const Array<double> excess(exact.shape());
  parallel_for(exact.size(), 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) excess[i] = columns.excess(i);
  });
  if (is_integer(exact.type()) && info(exact.type()).bits == 64) {
    // Doubles cannot tell large neighbours apart.
    const Array<const uint64_t> a = widen<uint64_t>(got.tensor());
    const Array<const uint64_t> b = widen<uint64_t>(exact);
    for (int64_t i = 0; i < exact.size(); ++i)
      excess[i] = a[i] != b[i] && columns.allowed(i) == 0 ? kInfinity : excess[i];
  }
  BoundVerdict verdict{describe_excess(got.tensor(), exact, excess), excess.size() > 0 ? std::ranges::max(excess) : 0,
                       excess};
  if (verdict.mismatch) {
    verdict.mismatch->message += absl::StrFormat(", %.3g times its bound", verdict.worst_ratio);
    return verdict;
  }
  std::optional<std::string> fault = mean_square_fault(columns);
  if (!fault) fault = majority_fault(columns);
  if (!fault) fault = bias_fault(columns);
  if (!fault) fault = lean_fault(columns);
  if (fault) verdict.mismatch = Mismatch{*fault, map_errors(excess)};
  return verdict;
}

bool demands_nothing(const BoundedOutput& bound) {
  const Allowance& allowance = bound.allowance;
  if (allowance.kind != Kind::kBounded) return allowance.kind == Kind::kAnything;
  return allowance.worst.size() > 0 && std::ranges::min(allowance.typical.value_or(allowance.worst)) == kInfinity;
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
  const Tensor& exact = bound.exact.tensor();
  Array<double> tolerance(exact.shape());
  if (bound.allowance.kind == Kind::kAnything) std::ranges::fill(tolerance, kInfinity);
  if (bound.allowance.kind != Kind::kBounded) return tolerance;
  const Columns columns{exact.type(), widen<double>(rounded(exact)), widen<double>(exact), bound};
  for (int64_t i = 0; i < exact.size(); ++i) {
    tolerance[i] = columns.is_measurable(i)
                       ? columns.allowed(i) + columns.rounding(i) + std::fabs(columns.got[i] - columns.exact[i])
                       : columns.allowed(i);
  }
  return tolerance;
}

BoundedOutput centred_on(const Value& stored, BoundedOutput bound) {
  const Value ours = rounded(bound.exact);
  if (bound.allowance.kind == Kind::kAnything || !compare(stored, ours, kEqual)) return bound;
  const bool comparable = bound.allowance.kind == Kind::kBounded && stored.kind() == ValueKind::kTensor &&
                          !compare_layout(stored.tensor(), ours.tensor());
  // A stored value that is itself within the bound came from another correct implementation.
  if (comparable && !check_bound(stored, bound).mismatch) return bound;
  if (!comparable) bound.allowance = {};
  bound.allowance.lean.reset();
  bound.exact = stored;
  return bound;
}

}  // namespace assay
