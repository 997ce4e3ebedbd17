#include "reference_ops/bounds/open_elements.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

bool is_complex(const Tensor& x) { return info(x.type()).kind == TypeKind::kComplex; }

bool same_element(const Array<const uint64_t>& a, int64_t i, const Array<const uint64_t>& b, int64_t k, int64_t parts) {
  return std::ranges::equal(a.span(i * parts, parts), b.span(k * parts, parts));
}

}  // namespace

Tensor for_each_part(const ErrorBudget& budget, const Tensor& figures, int output) {
  return is_complex(budget.node().result(output).tensor()) ? figures.reshaped(joined(figures.shape(), {1})) : figures;
}

void lift_results(ErrorBudget& budget, FunctionRef<bool(double)> is_open, int output) {
  budget.covers_unspecified();
  if (!budget.met_unspecified() || !budget.node().wants_output(output)) return;
  const Array<const double> exact = budget.exact(output);
  const Array<double> open(exact.shape());
  std::ranges::transform(exact, open.begin(), is_open);
  budget.lift_demand(open, output);
}

Array<const uint64_t> value_keys(const Tensor& x) {
  const Tensor reals = is_complex(x) ? as_real_pairs(x) : rounded(x);
  if (!is_floating(reals.type())) return widen<uint64_t>(reals);
  const bool flushes = info(reals.type()).min_exponent <= -126 && info(reals.type()).bits > 8;
  const auto key = [least = flushes ? smallest_normal(reals.type()) : 0](double value) {
    return std::isnan(value)                        ? ~uint64_t{0}
           : value == 0 || std::fabs(value) < least ? 0
                                                    : std::bit_cast<uint64_t>(value);
  };
  return widen<uint64_t>(map<uint64_t, double>(Tensor(ElementType::kUint64, reals.shape()), key, reals));
}

void demand_one_of(ErrorBudget& budget, int output, const Alternatives& alternatives, const std::string& what) {
  if (alternatives.pairs.empty()) return;
  const Tensor& result = budget.node().result(output).tensor();
  const Array<double> open(result.shape());
  for (const auto& [element, value] : alternatives.pairs) open[element] = 1;
  budget.lift_demand(for_each_part(budget, open, output), output);
  budget.demand([=, pairs = alternatives.pairs, keys = value_keys(alternatives.values),
                 parts = is_complex(result) ? 2 : 1](const std::vector<Value>& outputs) -> std::optional<std::string> {
    if (!outputs[output].present()) return std::nullopt;
    const Array<const uint64_t> got = value_keys(outputs[output].tensor());
    std::vector<bool> unmatched(open.begin(), open.end());
    for (const auto& [element, value] : pairs) {
      if (same_element(got, element, keys, value, parts)) unmatched[element] = false;
    }
    const auto first = std::find(unmatched.begin(), unmatched.end(), true);
    if (first == unmatched.end()) return std::nullopt;
    return text("the element at ", unravel(first - unmatched.begin(), open.shape()), " is none of ", what);
  });
}

void demand_some_update(ErrorBudget& budget, const Tensor& updates, std::span<const int64_t> targets) {
  const Tensor& result = budget.node().result(0).tensor();
  const Array<const uint64_t> held = value_keys(result);
  const Array<const uint64_t> written = value_keys(updates);
  std::vector<bool> contested(result.size());
  for (int64_t i = 0; i < updates.size(); ++i) {
    if (!same_element(held, targets[i], written, i, is_complex(result) ? 2 : 1)) contested[targets[i]] = true;
  }
  Alternatives alternatives{updates};
  for (int64_t i = 0; i < updates.size(); ++i) {
    if (contested[targets[i]]) alternatives.pairs.emplace_back(targets[i], i);
  }
  demand_one_of(budget, 0, alternatives, "the values that are written there");
}

}  // namespace assay
