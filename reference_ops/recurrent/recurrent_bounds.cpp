#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/matrix_product.h"
#include "reference_ops/recurrent/quantized_lstm.h"
#include "reference_ops/recurrent/recurrence.h"

// Running error analysis: the cells' equations again, on values that carry a bound of their error. Every operation may
// round its result to the operands' type.
namespace assay {
namespace {

using namespace bound_terms;
using enum ElementType;

// Each [batch, hidden].
struct Estimate {
  Array<double> value;
  Array<double> error;
};

// The magnitudes of X, W, R and B.
struct Sizes {
  Array<double> x, w, r, bias;
  // Where the operator quantizes X, how far that may move each gate: [directions, gates * hidden], at worst and
  // typically.
  std::array<Array<const double>, 2> of_quantizing;
};

// A value that a backend quantizes and ours may lie a step apart. The backend's range may be that of part of the batch.
constexpr double kTypicalShareOfStep = 0.42;

double quantization_step(std::span<const double> values) {
  return (std::max(maximum(values), 0.0) - std::min(minimum(values), 0.0)) / 255;
}

// The arithmetic of one time step.
class Step {
 public:
  Step(const ErrorBudget& budget, const Sizes& sizes, const Tensor& spread, const TimeStep& step, bool typical)
      : sizes_(sizes),
        spread_(spread),
        step_(step),
        shape_{step.batch, step.hidden},
        typical_(typical),
        unit_(budget.unit()),
        sum_unit_(budget.sum_unit()),
        stored_(rounding_unit(sizes.x.type())),
        largest_(info(sizes.x.type()).largest),
        x_(Shape{step.batch, sizes.x.dim(2)}) {
    const bool batch_first = budget.node().flag("layout");
    for (const int64_t b : step.running) {
      const int64_t row = batch_first ? b * sizes.x.dim(1) + step.times[b] : step.times[b] * step.batch + b;
      std::ranges::copy(sizes.x.span(row * x_.dim(1), x_.dim(1)), TimeStep::row(x_, b).begin());
    }
  }

  // X W + Wb of one gate.
  Estimate input(int64_t gate) const {
    const Array<double> value(shape_);
    for (const int64_t b : step_.running) std::ranges::copy(step_.gate(b, gate), TimeStep::row(value, b).begin());
    Estimate sum = summed(value, x_, sizes_.w, gate, 0);
    const Array<const double>& moved = sizes_.of_quantizing[typical_ ? 1 : 0];
    for (int64_t k = 0; k < sum.error.size() && moved.size() > 0; ++k) {
      sum.error[k] += moved[step_.direction * sizes_.w.dim(1) + gate * step_.hidden + k % step_.hidden];
    }
    return sum;
  }

  Estimate quantized(const Estimate& a) const {
    const double step = quantization_step(a.value.span());
    const double widest = step + 2 * maximum(a.error.span()) / 255;
    return make([&](int64_t k) {
      const double typical =
          std::sqrt(a.error[k] * a.error[k] + kTypicalShareOfStep * kTypicalShareOfStep * step * step);
      return std::pair(a.value[k], typical_ ? typical : a.error[k] + widest);
    });
  }

  // `state` R + Rb of one gate.
  Estimate recur(const Estimate& state, int64_t gate) const {
    Estimate sum = summed(step_.recur(state.value, gate, 1), magnitudes(state.value), sizes_.r, gate, 1);
    const Array<double> errors(shape_);
    std::ranges::transform(state.error, errors.begin(), [&](double e) { return typical_ ? e * e : e; });
    const Array<double> inherited = times_weights(errors, spread_, gate);
    for (int64_t k = 0; k < errors.size(); ++k) sum.error[k] += typical_ ? std::sqrt(inherited[k]) : inherited[k];
    return sum;
  }

  Estimate add(const Estimate& a, const Estimate& b) const {
    return make([&](int64_t k) { return std::pair(a.value[k] + b.value[k], a.error[k] + b.error[k]); });
  }
  Estimate times(const Estimate& a, const Estimate& b) const {
    return make([&](int64_t k) {
      return std::pair(a.value[k] * b.value[k],
                       std::fabs(a.value[k]) * b.error[k] + (std::fabs(b.value[k]) + b.error[k]) * a.error[k]);
    });
  }
  Estimate one_minus(const Estimate& a) const {
    return make([&](int64_t k) { return std::pair(1 - a.value[k], a.error[k]); });
  }
  // A row of an input, for each entry of the batch.
  Estimate given(const double* row) const {
    return make([&](int64_t k) { return std::pair(row[k % step_.hidden], 0.0); });
  }

  // The functions are monotonic, so the ends of the argument's range show how far the result may move.
  Estimate activate(int which, const Estimate& a, bool clips = true) const {
    const Activation f = clips ? step_.activations[which] : step_.activations[which].unclipped();
    const int64_t size = a.value.size();
    const Array<double> y(Shape{3, size});
    for (int64_t k = 0; k < y.size(); ++k)
      y[k] = a.value[k % size] + (k < size ? 0 : k < 2 * size ? 1 : -1) * a.error[k % size];
    f(y.span());
    const double largest_exponent = math::log(largest_) - 1;
    const double share = typical_ ? 0.5 : 1;
    const double floor = 8 * unit_ * (1 + std::fabs(f.alpha)) + 2 * stored_ * std::fabs(f.beta);
    return make([&](int64_t k) {
      const double moved = std::max(std::fabs(y[size + k] - y[k]), std::fabs(y[2 * size + k] - y[k]));
      const double own = share * ((8 * unit_ + 2 * stored_) * std::fabs(y[k]) + floor);
      // The text writes Softplus with e^x.
      const bool overflows = f.kind == Activation::Kind::kSoftplus && y[k] > largest_exponent;
      return std::pair(y[k], std::isfinite(a.error[k]) && !overflows ? moved + own : INFINITY);
    });
  }

  // Rounds the value that `formula` gives with its error.
  template <class F>
  Estimate make(const F& formula) const {
    Estimate result{Array<double>(shape_), Array<double>(shape_)};
    for (int64_t k = 0; k < result.value.size(); ++k) {
      const auto [value, error] = formula(k);
      result.value[k] = value;
      result.error[k] =
          std::fabs(value) <= largest_ && error < INFINITY ? error + stored_ * std::fabs(value) : INFINITY;
    }
    return result;
  }

 private:
  Array<double> times_weights(const Tensor& rows, const Tensor& weights, int64_t gate) const {
    const int64_t depth = rows.dim(1), first = (step_.direction * weights.dim(1) + gate * step_.hidden) * depth;
    Array<double> product(shape_);
    multiply({step_.batch, depth, step_.hidden, Matrix::row_major(rows, 0, depth),
              Matrix::row_major(weights, first, depth).transposed()},
             product, 0, step_.hidden);
    return product;
  }

  // The error of a product with its bias, which may share one long sum with the other product.
  Estimate summed(const Array<double>& value, const Tensor& rows, const Tensor& weights, int64_t gate, int half) const {
    const Array<double> sizes = times_weights(rows, weights, gate);
    const double* bias = &sizes_.bias[(2 * step_.direction + half) * weights.dim(1) + gate * step_.hidden];
    const auto steps = static_cast<double>(sizes_.w.dim(2) + step_.hidden + 4);
    const double relative = typical_ ? sum_unit_ * std::sqrt(steps) + 2 * stored_ / std::sqrt(rows.dim(1) + 1.0)
                                     : sum_unit_ * steps + 4 * stored_;
    return make([&](int64_t k) {
      const double size = sizes[k] + bias[k % step_.hidden];
      // Equal terms make the roundings lean one way.
      const double lean = typical_ ? unit_ * steps / 4 * std::fabs(value[k]) : 0;
      return std::pair(value[k], size <= largest_ ? relative * size + lean : INFINITY);
    });
  }

  const Sizes& sizes_;
  const Tensor& spread_;  // what carries the state's errors, or their squares, into a gate
  const TimeStep& step_;
  Shape shape_;
  bool typical_;
  double unit_, sum_unit_, stored_, largest_;
  Array<double> x_;
};

using States = std::vector<Estimate>;
using Cell = FunctionRef<void(const Step& step, int64_t direction, States& states)>;

// The walk through time is the kernel's own. It is shown the errors as if they were the states, and so lays them out.
std::vector<Tensor> errors_of(const ErrorBudget& budget, const Sizes& sizes, const CellKind& kind, Cell cell,
                              bool typical) {
  const Tensor spread = map<double, double>(
      Tensor(kFloat64, sizes.r.shape()), [typical](double r) { return typical ? r * r : r; }, sizes.r);
  std::array<States, 2> by_direction;
  std::vector<Tensor> errors = run_recurrence(budget.node(), kind, [&](TimeStep& time) {
    const Step step(budget, sizes, spread, time, typical);
    States& states = by_direction[time.direction];
    for (size_t s = states.size(); s < time.states.size(); ++s) {
      states.push_back(step.make([&](int64_t k) { return std::pair(time.states[s][k], 0.0); }));
    }
    cell(step, time.direction, states);
    for (size_t s = 0; s < states.size(); ++s) {
      std::ranges::transform(states[s].error, time.states[s].begin(), [](double e) { return e + 0x1p-1000; });
    }
  });
  // Zero is left only where no step wrote: past the end of a sequence, of which ONNX says nothing.
  for (Tensor& error : errors) {
    error = map<double, double>(Tensor(kFloat64, error.shape()), [](double e) { return e == 0 ? INFINITY : e; }, error);
  }
  return errors;
}

Sizes sizes_of(ErrorBudget& budget) {
  const Node& node = budget.node();
  const auto [x, w, r] = recurrent_operands(node);
  const Array<double> bias =
      node.has_input(3) ? rounding_magnitudes(budget, 3) : Array<double>(Shape{w.dim(0), 2 * w.dim(1)});
  if (!is_quantized_lstm(node)) {
    return {rounding_magnitudes(budget, 0), rounding_magnitudes(budget, 1), rounding_magnitudes(budget, 2), bias};
  }
  budget.uncertainty(0);
  double step = quantization_step(widen<double>(x).span());
  if (!(255 * step < budget.overflow() / 2)) step = kNoDemand;
  const auto typical = [=](double squares) { return kTypicalShareOfStep * step * std::sqrt(squares); };
  return {Array<double>(magnitudes(x)),
          Array<double>(magnitudes(w)),
          Array<double>(magnitudes(r)),
          bias,
          {widen<double>(each(std::multiplies(), total(magnitudes(w), {2}), real(step))),
           widen<double>(each(typical, total_of_squares(w, {2})))}};
}

void allow_recurrence(ErrorBudget& budget, const CellKind& kind, Cell cell) {
  const Node& node = budget.node();
  const Sizes sizes = sizes_of(budget);
  // The other inputs count as rounded once, and the activations' own errors dwarf a flushed subnormal.
  for (int i = 4; i < node.input_count(); ++i) budget.uncertainty(i);
  const std::vector<Tensor> worst = errors_of(budget, sizes, kind, cell, false);
  const std::vector<Tensor> typical = errors_of(budget, sizes, kind, cell, true);
  for (int i = 0; i <= kind.states; ++i) budget.allow(i, worst[i], typical[i]);
}

void rnn_rule(ErrorBudget& budget) {
  budget.covers_unspecified();
  allow_recurrence(budget, kRnnCell, [](const Step& s, int64_t, States& states) {
    states[0] = s.activate(0, s.add(s.input(0), s.recur(states[0], 0)));
  });
}

void gru_rule(ErrorBudget& budget) {
  using namespace gru;
  budget.covers_unspecified();
  const bool linear_before_reset = budget.node().flag("linear_before_reset");
  allow_recurrence(budget, kGruCell, [&](const Step& s, int64_t, States& states) {
    Estimate& h = states[0];
    const auto open = [&](Gate gate) { return s.activate(0, s.add(s.input(gate), s.recur(h, gate))); };
    const Estimate update = open(kUpdate), reset = open(kReset);
    const Estimate memory =
        linear_before_reset ? s.times(reset, s.recur(h, kCandidate)) : s.recur(s.times(reset, h), kCandidate);
    const Estimate candidate = s.activate(1, s.add(s.input(kCandidate), memory));
    h = s.add(s.times(s.one_minus(update), candidate), s.times(update, h));
  });
}

void lstm_rule(ErrorBudget& budget) {
  using namespace lstm;
  const Node& node = budget.node();
  budget.covers_unspecified();
  const bool coupled = node.flag("input_forget");
  const bool forget_leads = reading_of(budget.readings(), kCoupling) == 1;
  const bool clips_cell = reading_of(budget.readings(), kCellClipping) == 0;
  const bool has_peepholes = node.has_input(kPeepholeInput);
  const Array<const double> peepholes = has_peepholes ? budget.input(kPeepholeInput) : Array<const double>();
  allow_recurrence(budget, kLstmCell, [&](const Step& s, int64_t direction, States& states) {
    Estimate &h = states[0], &c = states[1];
    const Estimate seen = is_quantized_lstm(node) ? s.quantized(h) : h;
    const auto sum = [&](Gate gate) { return s.add(s.input(gate), s.recur(seen, gate)); };
    const auto open = [&](Gate gate) {
      if (!has_peepholes) return s.activate(0, sum(gate));
      return s.activate(0, s.add(sum(gate), s.times(s.given(&peepholes[(3 * direction + gate) * c.value.dim(1)]), c)));
    };
    const Estimate input = coupled && forget_leads ? s.one_minus(open(kForget)) : open(kInput);
    const Estimate forget = coupled && !forget_leads ? s.one_minus(input) : open(kForget);
    c = s.add(s.times(forget, c), s.times(input, s.activate(1, sum(kCandidate))));
    h = s.times(open(kOutput), s.activate(2, c, clips_cell));
  });
}

const BoundRules kRecurrent([](BoundRules& rules) {
  rules.add({"RNN"}, rnn_rule);
  rules.add({"GRU"}, gru_rule);
  rules.add({"LSTM", "com.microsoft.DynamicQuantizeLSTM"}, lstm_rule);
});

}  // namespace
}  // namespace assay
