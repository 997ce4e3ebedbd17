#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/open_elements.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

using namespace bound_terms;

bool on_reals(const ErrorBudget& budget) { return is_floating(budget.node().input(0).type()); }

// The most elements that go into one result of a Reduce or a cumulative operator.
int64_t terms_of(const ErrorBudget& budget) {
  const Node& node = budget.node();
  if (node.has("exclusive")) return node.input(0).dim(node.input_integer(1));
  return node.input(0).size() / std::max<int64_t>(node.result(0).tensor().size(), 1);
}

// Sums over a Reduce operator's axes, in the shape of its result.
Tensor summed(const ErrorBudget& budget, const Tensor& x) {
  return total(x, reduced_axes(budget.node())).reshaped(budget.exact().shape());
}

// Past it, an honest sum overflows, or wraps.
double limit_of(const ErrorBudget& budget) {
  if (on_reals(budget)) return budget.sum_overflow();
  // Short of the end, which a sum in double cannot tell from what lies just past it.
  return static_cast<double>(largest_integer(budget.node().input(0).type())) * (1 - 0x1p-40);
}

// The result of a node on integers, had its input been the reals `x`.
Tensor run_on_reals(const Node& node, const Tensor& x) {
  std::vector<Value> inputs = {converted(x, ElementType::kFloat64)};
  if (node.has_input(1)) inputs.push_back(node.value(1));
  return LoneNode(node.spec(), inputs, {true}).output(0).tensor();
}

// Only the integers that may not fit their type are open.
void lift_wrapped(ErrorBudget& budget) {
  if (on_reals(budget) || !budget.met_unspecified()) return;
  const auto may_wrap = [limit = limit_of(budget)](double size) { return !(size <= limit); };
  budget.lift_demand(each(may_wrap, run_on_reals(budget.node(), magnitudes(budget.input(0)))));
  budget.covers_unspecified();
}

void sum(ErrorBudget& budget) {
  budget.sum_of_products({0}, {}, terms_of(budget));
  lift_wrapped(budget);
}

void sum_square(ErrorBudget& budget) {
  sum(budget);
  if (on_reals(budget)) budget.allow(0, real(terms_of(budget) * underflow(budget)));
}

void mean(ErrorBudget& budget) {
  sum(budget);
  const double count = terms_of(budget);
  if (count == 0) return;
  budget.covers_unspecified();
  const auto rest = [count, limit = limit_of(budget), rounds = !on_reals(budget)](double s, double magnitude) {
    return magnitude > limit ? kNoDemand : rounds && (magnitude > 0x1p53 || std::fmod(s, count) != 0) ? 1 : 0;
  };
  budget.allow(0, each(rest, summed(budget, budget.input(0)), summed(budget, magnitudes(budget.input(0)))));
}

// Allows `error(figure, result)` for a real-valued formula. On integers, that is each value that it may truncate to.
void allow_real(ErrorBudget& budget, FunctionRef<Tensor(Figure, const Tensor&)> error) {
  if (on_reals(budget)) return allow_both(budget, 0, [&](Figure figure) { return error(figure, budget.exact()); });
  const Node& node = budget.node();
  const Tensor result = run_on_reals(node, node.input(0));
  const auto steps = [low = static_cast<double>(lowest_integer(node.input(0).type())), high = limit_of(budget)](
                         double r, double e) {
    return r > low - 1 && r + e < high ? std::trunc(r + e) - std::trunc(r - e) : kNoDemand;
  };
  budget.allow(0, each(steps, result, error(Figure{false}, result)));
  budget.covers_unspecified();
}

void l2(ErrorBudget& budget) {
  const double count = terms_of(budget);
  const Tensor moved = on_reals(budget) ? Tensor(budget.evaluate({{0, uncertainty_of(budget, 0)}})) : real(0);
  allow_real(budget, [&](Figure figure, const Tensor& result) {
    const double relative = budget.sum_unit() * figure.steps(count) / 2 + 4 * budget.unit();
    const auto error = [=, limit = limit_of(budget), lost = count * underflow(budget)](double r, double delta) {
      return r * r > limit ? kNoDemand : relative * r + delta + (r * r > lost ? lost / r : std::sqrt(lost));
    };
    return each(error, result, moved);
  });
}

void log_sum(ErrorBudget& budget) {
  const Tensor sums = summed(budget, budget.input(0));
  const Tensor magnitude = summed(budget, magnitudes(budget.input(0)));
  const Tensor moved = summed(budget, uncertainty_of(budget, 0));
  allow_real(budget, [&](Figure figure, const Tensor& result) {
    const auto error = [lost = budget.sum_unit() * figure.steps(terms_of(budget)), u = budget.unit(),
                        limit = limit_of(budget)](double r, double s, double size, double delta) {
      const double relative = size == 0 ? 0 : (lost * size + delta) / std::fabs(s);
      if (size > limit || !(relative < 1)) return kNoDemand;
      return std::isfinite(r) ? relative / (1 - relative) + 8 * u * std::fabs(r) : 0;
    };
    return each(error, result, sums, magnitude, moved);
  });
}

void log_sum_exp(ErrorBudget& budget) {
  // The function body takes plain exponentials in double, which leave its range about here. At infinity, it is
  // subtracting the greatest value that fails.
  static constexpr double kLargestExponent = 700;
  const double count = std::max<int64_t>(terms_of(budget), 1);
  const Tensor moved = fold<double>(uncertainty_of(budget, 0), reduced_axes(budget.node()), Fold::kMaximum)
                           .reshaped(budget.exact().shape());
  allow_real(budget, [&](Figure figure, const Tensor& result) {
    const double u = budget.unit();
    const double of_sum = budget.sum_unit() * figure.steps(count) + u * (8 + 9 * math::log(count));
    const auto error = [=, empty = terms_of(budget) == 0](double r, double delta) {
      if (std::isnan(r) || empty) return 0.0;
      return std::fabs(r) > kLargestExponent ? kNoDemand : of_sum + 10 * u * std::fabs(r) + std::max(delta, 0.0);
    };
    return each(error, result, moved);
  });
}

// Each step may round the running result itself, as log(e^y + e^x) does, so the error grows with its size. The text
// demands a stable method, and says what infinities and NaN give.
void log_cum_sum_exp(ErrorBudget& budget) {
  const Tensor x = budget.input(0);
  if (x.size() == 0) return;
  const int64_t axis = normalize_axis(budget.node().integer("axis"), x.rank());
  const Tensor positions =
      make_vector(count_up(x.dim(axis))).reshaped(joined({x.dim(axis)}, Shape(x.rank() - axis - 1, 1)));
  const auto raise = [](double value, double delta) { return std::isfinite(value) ? value + delta : value; };
  const Tensor raised =
      budget.uncertainty(0) ? budget.evaluate({{0, each(raise, x, *budget.uncertainty(0))}}) : budget.exact();
  allow_both(budget, 0, [&](Figure figure) {
    const auto error = [=, u = budget.sum_unit()](double y, double highest, double position) {
      return std::isfinite(y) ? u * figure.steps(position + 1) * (std::fabs(y) + 4) + (highest - y) : 0;
    };
    return each(error, budget.exact(), raised, positions);
  });
}

// In some order, the factors above 1 all meet, and so do those below it.
void product(ErrorBudget& budget) {
  if (!on_reals(budget)) return lift_wrapped(budget);
  const Tensor x = magnitudes(budget.input(0));
  const Tensor peak = budget.evaluate({{0, each([](double value) { return std::max(value, 1.0); }, x)}});
  const Tensor widest = budget.evaluate({{0, each(std::plus(), x, uncertainty_of(budget, 0))}});
  const double tiny = budget.sum_unit() == 0x1p-11 ? 0x1p-14 : underflow(budget);
  allow_both(budget, 0, [&](Figure figure) {
    const auto error = [=, relative = std::max(budget.sum_unit(), budget.unit()) * figure.steps(terms_of(budget)),
                        limit = budget.sum_overflow()](double r, double top, double wide) {
      return top > limit ? kNoDemand : relative * std::fabs(r) + (wide - std::fabs(r)) + tiny * top;
    };
    return each(error, budget.exact(), peak, widest);
  });
}

void extreme(ErrorBudget& budget) {
  budget.uncertainty(0);
  lift_results(budget, [](double r) { return std::isnan(r); });
}

const BoundRules kReduce([](BoundRules& rules) {
  rules.add({"LogCumSumExp"}, log_cum_sum_exp);
  rules.add({"ReduceSum", "ReduceL1", "CumSum"}, sum);
  rules.add({"ReduceSumSquare"}, sum_square);
  rules.add({"ReduceMean"}, mean);
  rules.add({"ReduceL2"}, l2);
  rules.add({"ReduceLogSum"}, log_sum);
  rules.add({"ReduceLogSumExp"}, log_sum_exp);
  rules.add({"ReduceProd", "CumProd"}, product);
  rules.add({"ReduceMax", "ReduceMin"}, extreme);
});

}  // namespace
}  // namespace assay
