#include "reference_ops/bounds/error_budget.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/noise.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kDoubleUnit = 0x1p-53;

Tensor reals_like(const Tensor& x) { return {x.type(), ElementType::kFloat64, x.shape()}; }

Tensor squares(const Tensor& x) {
  return map<double, double>(reals_like(x), [](double value) { return value * value; }, x);
}

// Stored as `x` is where that can hold them, since weights are large.
Tensor compact_magnitudes(const Tensor& x) {
  const Tensor result = is_floating(x.storage()) ? Tensor::like(x, x.shape()) : reals_like(x);
  return map<double, double>(result, [](double value) { return std::fabs(value); }, x);
}

// How far `moved` lies from `exact`, or `so_far` if that is more.
Tensor widest_gap(const Tensor& so_far, const Tensor& moved, const Tensor& exact) {
  if (moved.shape() != exact.shape()) return make_scalar(ElementType::kFloat64, kInfinity);
  const auto widest = [](double before, double a, double b) {
    const double gap = a == b || (std::isnan(a) && std::isnan(b)) ? 0 : std::fabs(a - b);
    return std::isnan(gap) ? kInfinity : std::max(before, gap);
  };
  return map<double, double, double, double>(reals_like(exact), widest, so_far, moved, exact);
}

}  // namespace

Tensor magnitudes(const Tensor& x) {
  return map<double, double>(reals_like(x), [](double value) { return std::fabs(value); }, x);
}

Array<const double> ErrorBudget::input(int i) const { return widen<double>(as_reals(node_.input(i))); }
Array<const double> ErrorBudget::exact(int output) const {
  return widen<double>(as_reals(node_.result(output).tensor()));
}

double ErrorBudget::overflow() const {
  return info(unit_ == kDoubleUnit ? ElementType::kFloat64 : ElementType::kFloat32).largest;
}

double ErrorBudget::sum_overflow() const {
  return sum_unit_ == rounding_unit(ElementType::kFloat16) ? info(ElementType::kFloat16).largest : overflow();
}

Array<const double> ErrorBudget::evaluate(const std::vector<std::pair<int, Tensor>>& replaced, int output) const {
  std::vector<Value> inputs(node_.input_count());
  for (int i = 0; i < node_.input_count(); ++i) {
    if (node_.has_input(i)) inputs[i] = node_.value(i);
  }
  for (const auto& [i, tensor] : replaced) inputs[i] = tensor.declared_as(node_.input(i).type());
  std::vector<bool> wanted(node_.output_count());
  for (int i = 0; i < node_.output_count(); ++i) wanted[i] = node_.wants_output(i);
  return widen<double>(
      as_reals(LoneNode(node_.spec(), kernel_, std::move(inputs), wanted, readings_).output(output).tensor()));
}

const std::optional<Array<double>>& ErrorBudget::uncertainty(int i) {
  static const std::optional<Array<double>> kNone;
  if (i >= node_.input_count()) return kNone;
  uncertainty_is_covered_[i] = true;
  return uncertainties_[i];
}

void ErrorBudget::add_to_worst(int output, const Tensor& error, double share) {
  Allowance& allowance = allowances_[output];
  if (allowance.kind == Allowance::Kind::kAnything) return;
  const Shape shape = as_reals(node_.result(output).tensor()).shape();
  const Tensor before =
      allowance.kind == Allowance::Kind::kBounded ? Tensor(allowance.worst) : make_scalar(ElementType::kFloat64, 0.0);
  const auto add = [share](double a, double b) { return std::isnan(b) ? kInfinity : a + share * std::fabs(b); };
  allowance.worst =
      Array<double>(map<double, double, double>(Tensor(ElementType::kFloat64, shape), add, before, error));
  allowance.kind = Allowance::Kind::kBounded;
}

void ErrorBudget::allow(int output, const Tensor& worst) {
  if (!node_.wants_output(output)) return;
  if (allowances_[output].typical) return allow(output, worst, worst);
  const ElementType type = node_.result(output).element_type();
  add_to_worst(output, worst, estimates_noise() && !is_integer(type) && type != ElementType::kBool ? kNoiseShare : 1);
}

void ErrorBudget::allow(int output, const Tensor& worst, const Tensor& typical) {
  if (!node_.wants_output(output) || allowances_[output].kind == Allowance::Kind::kAnything) return;
  if (estimates_noise()) return allow(output, typical);
  Allowance& allowance = allowances_[output];
  // What was allowed without a typical size may be used in full.
  const Tensor before = allowance.typical                             ? Tensor(*allowance.typical)
                        : allowance.kind == Allowance::Kind::kBounded ? Tensor(allowance.worst)
                                                                      : make_scalar(ElementType::kFloat64, 0.0);
  allowance.typical.reset();
  allow(output, worst);
  const auto add = [](double a, double b) { return std::isnan(b) ? kInfinity : a + std::fabs(b); };
  allowance.typical.emplace(map<double, double, double>(reals_like(allowance.worst), add, before, typical));
}

void ErrorBudget::allow_anything(int output) {
  if (node_.wants_output(output)) allowances_[output] = {Allowance::Kind::kAnything};
}

void ErrorBudget::lift_demand(const Tensor& open, int output) {
  const Array<double> flags(magnitudes(open));
  if (std::ranges::all_of(flags, [](double flag) { return flag == 0; })) return;
  for (double& flag : flags) flag = flag == 0 ? 0 : INFINITY;
  allow(output, flags);
}

void ErrorBudget::elementwise(double ulps, double absolute) {
  if (is_floating(node_.result(0).tensor().type())) {
    const auto error = [relative = 2 * unit_ * ulps, floor = absolute * unit_](double r) {
      return std::isfinite(r) ? relative * std::fabs(r) + floor : 0;
    };
    allow(0, map<double, double>(reals_like(exact()), error, exact()));
  }
  measure_uncertain_inputs(true);
}

void ErrorBudget::sum_of_products(const std::vector<int>& factors, const std::vector<int>& addends, int64_t terms,
                                  int output) {
  if (!node_.wants_output(output) || !is_floating(node_.result(output).tensor().type())) return;
  if (estimates_noise()) return estimate_sum_noise(factors, addends, terms, output);
  using Inputs = std::vector<std::pair<int, Tensor>>;
  Inputs absolute;
  Inputs widest;
  bool uncertain = false;
  for (const std::vector<int>* group : {&factors, &addends}) {
    for (const int i : *group) {
      if (!node_.has_input(i)) continue;
      absolute.emplace_back(i, compact_magnitudes(node_.input(i)));
      widest.push_back(absolute.back());
      if (!uncertainty(i)) continue;
      widest.back().second =
          map<double, double, double>(reals_like(node_.input(i)), std::plus(), absolute.back().second, *uncertainty(i));
      uncertain = true;
    }
  }
  const Array<const double> total = evaluate(absolute, output);
  const auto with_squares = [&](Inputs inputs) {
    for (auto& [i, tensor] : inputs) tensor = squares(tensor);
    return evaluate(inputs, output);
  };

  const double steps = terms + 2.0;
  const double u = sum_unit_;
  const bool narrow = u > 0x1p-20;
  const double limit = sum_overflow();
  const auto worst = [=](double s) { return s > limit ? kInfinity : u * steps * s; };
  // Roundings add like a random walk, except where equal terms make them lean one way. With a 16-bit accumulator that
  // figure would hide a whole term, so the walk is measured by the terms' own root of squares.
  const auto typical = [=, root = std::sqrt(steps)](double s, double r, double q) {
    return s > limit ? kInfinity
           : narrow  ? 0.5 * u * root * std::sqrt(r * r + q) + 0.5 * u * s / root
                     : u * (root * s + steps * std::fabs(r) / 4);
  };
  const Tensor sum_of_squares =
      narrow || uncertain ? Tensor(with_squares(absolute)) : make_scalar(ElementType::kFloat64, 0.0);
  allow(output, map<double, double>(reals_like(total), worst, total),
        map<double, double, double, double>(reals_like(total), typical, total, exact(output), sum_of_squares));
  if (!uncertain) return;

  // Uncertain inputs scale each term by a share of itself, at random: the shares of the two sums are about equal.
  const Tensor moved = map<double, double, double>(reals_like(total), std::minus(), evaluate(widest, output), total);
  const auto random_part = [](double shift, double s, double q) {
    return s > 0 ? std::min(shift, shift / s * std::sqrt(q) + shift / 16) : shift;
  };
  allow(output, moved,
        map<double, double, double, double>(reals_like(total), random_part, moved, total, sum_of_squares));
}

// For K terms whose squares add up to Q, and their sum r.
void ErrorBudget::estimate_sum_noise(const std::vector<int>& factors, const std::vector<int>& addends, double terms,
                                     int output) {
  std::vector<std::pair<int, Tensor>> squared;
  std::vector<std::pair<int, Tensor>> ones;
  for (const std::vector<int>* group : {&factors, &addends}) {
    for (const int i : *group) {
      if (!node_.has_input(i)) continue;
      squared.emplace_back(i, squares(node_.input(i)));
      if (factors.size() < 2)
        ones.emplace_back(i,
                          map<double, double>(reals_like(node_.input(i)), [](double) { return 1.0; }, node_.input(i)));
    }
  }
  // A mean weighs its terms, and the kernel does not square that weight.
  const Tensor count = ones.empty() ? make_scalar(ElementType::kFloat64, terms) : Tensor(evaluate(ones, output));
  const auto deviation = [u = sum_unit_, limit = sum_overflow(), k = terms + 2, terms, order = worst_order()](
                             double r, double of_squares, double weights) {
    const double q = of_squares * (weights / std::max(terms, 1.0));
    // One after the other, the roundings of the partial sums add like a random walk. Sorted terms make those sums
    // larger.
    const double walk = std::sqrt(k * (q / 2 + r * r / 3) / 6 + 0.01 * order * order * k * k * q);
    // Equal terms all round one way. `likeness` is 1 if all are equal, and the share of such terms among zeros; but
    // terms of one sign that merely vary give a third or more too.
    const double likeness = std::min(1.0, r * r / (q * terms + 0x1p-1022));
    const double alike = std::fabs(r) * terms * likeness * std::max(order, likeness * likeness) / 8;
    return std::sqrt(k * of_squares) > limit ? kInfinity : u * (walk + alike);
  };
  const Array<const double> sums = exact(output);
  add_to_worst(output,
               map<double, double, double, double>(reals_like(sums), deviation, sums, evaluate(squared, output), count),
               1);
}

void ErrorBudget::measure_uncertain_inputs(bool is_elementwise) {
  // Elementwise, the two ends of each input's range show all. Otherwise signs are mixed, and a margin stands for the
  // mixtures that are not tried.
  const int trials = is_elementwise ? 2 : 6;
  const double margin = is_elementwise ? 1.01 : 4;
  for (int i = 0; i < node_.input_count(); ++i) {
    if (uncertainty_is_covered_[i] || !uncertainty(i)) continue;
    const Array<const double> x = input(i);
    const Array<double>& delta = *uncertainties_[i];
    for (int output = 0; output < node_.output_count(); ++output) {
      if (!node_.wants_output(output) || node_.result(output).kind() != ValueKind::kTensor ||
          !is_numeric(node_.result(output).tensor().type()))
        continue;
      // An uncertain parameter moves many elements the same way.
      allowances_[output].lean.reset();
      Tensor gap = make_scalar(ElementType::kFloat64, 0.0);
      uint64_t state = 1;
      for (int trial = 0; trial < trials; ++trial) {
        const Array<double> moved(x.type(), x.shape());
        for (int64_t k = 0; k < x.size(); ++k) {
          state = state * 6364136223846793005 + 1442695040888963407;
          moved[k] = x[k] + ((trial < 2 ? trial == 0 : state >> 63 != 0) ? delta[k] : -delta[k]);
        }
        gap = widest_gap(gap, evaluate({{i, moved}}, output), exact(output));
      }
      allow(output, map<double, double>(reals_like(gap), [margin](double value) { return margin * value; }, gap));
    }
  }
}

}  // namespace assay
