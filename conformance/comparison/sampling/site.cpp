#include "conformance/comparison/sampling/site.h"

#include <algorithm>
#include <cmath>

#include "conformance/comparison/sampling/perturbations.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/random.h"
#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Pushes, in standard deviations; each is drawn between one and two times as long.
constexpr double kUsualPush = 3;
constexpr double kPushAfterFlips = 4;
// The chance that a backend's value lies beyond the longest push, for all of a tensor's elements together.
constexpr double kChanceBeyondPush = 1e-3;
// A backend that fuses a quantizer with the nodes before it computes in fixed point, and misses one code in so many by
// a step, wherever the exact value lies.
constexpr uint64_t kCodesPerMiss = 64;
constexpr int64_t kMostSizes = 8;
// One run is enough to find a pole, and more would make the spread of small values too narrow.
constexpr int kRunAtZero = 5;

bool is_tensor(const Value& value) { return value.kind() == ValueKind::kTensor; }
bool is_wide_floating(ElementType type) { return is_floating(type) && info(type).bits >= 16; }

bool holds_sizes(const Tensor& x) {
  return x.size() <= kMostSizes && std::ranges::all_of(widen<double>(x), [](double v) { return v == std::trunc(v); });
}

// Whether it scales or shifts by a parameter, which a backend may fold into a neighbour's weights.
bool has_broadcast_parameter(const Node& node, const Tensor& result) {
  bool found = false;
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i) || !is_tensor(node.value(i)) || !is_floating(node.input(i).type())) continue;
    const Tensor& x = node.input(i);
    if (x.size() == result.size()) continue;
    if (x.size() > result.size() || (x.size() > 1 && x.size() != std::ranges::max(x.shape()))) return false;
    found = true;
  }
  return found;
}

// Every other pair of runs treats equal values alike, as a backend does with a constant image. The others part ties.
Keys keys_for(uint64_t seed, const Tensor& centre, const Perturbation& how) {
  return how.run / 2 % 2 == 0 ? Keys(seed, centre) : Keys(seed);
}

bool is_position_input(const Traits& traits, int i) {
  return traits.shapes.has(i) || std::ranges::count(traits.indices, i, &IndexInput::input) > 0;
}

bool is_conversion(const Node& node) {
  return node.spec().version > 0 && traits_of(node.spec()).converts && node.wants_output(0) &&
         is_wide_floating(node.input(0).type()) && is_wide_floating(node.result(0).element_type());
}

// Whether it sets the elements of two operands against each other, under the usual broadcasting.
bool pairs_elements(const Node& node) {
  return traits_of(node.spec()).elementwise && node.input_count() == 2 && node.has_input(1) && !node.has("axis") &&
         node.input(0).type() == node.input(1).type();
}

// A perturbed input, such as a NaN, may lead a step to an open point that the centre did not meet. Our own choice there
// may be the very value that the centre has, which would hide that a backend's may be any.
void vary_open_results(Node& node, const std::vector<BoundedInput>& inputs, const Readings& readings, int run) {
  if (!has_bound_rule(node.spec())) return;
  const NodeBounds bounds = estimate_noise(node.spec(), inputs, wanted_outputs(node), {.readings = readings}, 0);
  for (int i = 0; i < node.output_count(); ++i) {
    const Allowance& allowance = bounds.outputs[i].allowance;
    if (allowance.kind == Allowance::Kind::kExact || !is_tensor(node.result(i)) ||
        !is_numeric(node.result(i).element_type()))
      continue;
    const bool is_bounded = allowance.kind == Allowance::Kind::kBounded;
    node.output(i, with_far_values(node.result(i).tensor(), is_bounded ? &allowance.worst : nullptr, run));
  }
}

}  // namespace

bool undo_conversion(Node& node) {
  if (!is_conversion(node)) return false;
  const Tensor& x = node.input(0);
  const ElementType to = node.result(0).element_type();
  const bool holds_it =
      info(x.storage()).fraction_bits <= info(to).fraction_bits && info(x.storage()).largest <= info(to).largest;
  if (!holds_it) node.output(stored_as(x, ElementType::kFloat64).declared_as(to));
  return !holds_it;
}

void keep_operands_wide(Node& node, const Kernel& kernel, const Readings& readings) {
  // Under our own reading every overflow is infinite already.
  if (readings.empty() || !has_bound_rule(node.spec()) || !traits_of(node.spec()).step.holds(node)) return;
  std::vector<Value> inputs;
  inputs.reserve(node.input_count());
  bool exceeds_type = false;
  for (int i = 0; i < node.input_count(); ++i) {
    Value& input = inputs.emplace_back(node.has_input(i) ? node.value(i) : Value());
    if (!is_tensor(input) || !is_floating(input.element_type()) || info(input.element_type()).bits != 16) continue;
    const Array<const double> x = widen<double>(input.tensor());
    exceeds_type |= std::ranges::any_of(x, [limit = overflow_threshold(input.element_type())](double value) {
      return std::isfinite(value) && std::fabs(value) >= limit;
    });
    input = x.declared_as(ElementType::kFloat32);
  }
  if (!exceeds_type) return;
  // An operator that reads the bits of its operand refuses another type, and its result stands.
  const absl::Status status = guarded([&] {
    const LoneNode wide(node.spec(), kernel, inputs, wanted_outputs(node), readings);
    for (int i = 0; i < node.output_count(); ++i) {
      if (!node.wants_output(i) || !is_tensor(node.result(i))) continue;
      const ElementType type = node.result(i).element_type();
      const Tensor& result = wide.output(i).tensor();
      node.output(i, result.type() == type ? result : stored_as(result, ElementType::kFloat64).declared_as(type));
    }
  });
  if (absl::IsResourceExhausted(status)) throw_if_error(status);
}

void narrow_results(Node& node) {
  for (int i = 0; i < node.output_count(); ++i) {
    if (!node.wants_output(i) || !is_tensor(node.result(i))) continue;
    const Tensor& x = node.result(i).tensor();
    if (!is_wide_floating(x.type()) || x.storage() == x.type()) continue;
    const auto narrowed = [threshold = overflow_threshold(x.type())](double value) {
      return std::fabs(value) >= threshold ? std::copysign(HUGE_VAL, value) : value;
    };
    node.output(i, map<double, double>(Tensor::like(x, x.shape()), narrowed, x));
  }
}

Site::Site(const Node& node, const std::vector<Allowance>& allowances, const Facts& facts)
    : facts_(facts), is_step_(traits_of(node.spec()).step.holds(node)) {
  for (int i = 0; i < node.output_count(); ++i)
    outputs_.push_back(node.wants_output(i) ? describe_output(node, i, allowances[i]) : Output());
  const Traits& traits = traits_of(node.spec());
  is_quantizer_ =
      traits.quantizes && !traits.weights.empty() && node.wants_output(0) && is_integer(node.result(0).element_type());
  const bool is_kink = traits.kinked || traits.kink_at_zero || !traits.selects.empty();
  for (int i = 0; i < node.input_count() && (is_step_ || (is_kink && !facts.is_buried)); ++i) {
    if (!node.has_input(i) || !is_tensor(node.value(i))) continue;
    const Tensor& x = node.input(i);
    if (is_floating(x.type()) || (is_integer(x.type()) && !is_position_input(traits, i)))
      watched_.push_back({i, Spread(x), Spread(x)});
  }
}

Site::Output Site::describe_output(const Node& node, int i, const Allowance& allowance) {
  Output output{.is_wholly_open = allowance.kind == Allowance::Kind::kAnything};
  const bool is_bounded = allowance.kind == Allowance::Kind::kBounded;
  const bool may_round =
      is_conversion(node) || (facts_.rounds_again && is_wide_floating(node.result(i).element_type()));
  if (is_tensor(node.result(i)) && (is_bounded || may_round)) {
    const Tensor exact = as_reals(node.result(i).tensor());
    if (is_floating(exact.type())) {
      const auto rounding = is_wide_floating(exact.type()) ? Noise::Rounding::kWhereInexact : Noise::Rounding::kNever;
      output.noise = Noise(exact, is_bounded ? std::optional(allowance.worst) : std::nullopt, rounding,
                           has_broadcast_parameter(node, exact));
      output.has_open_elements = output.noise.has_infinite_deviation();
      if (output.noise.overflows() && is_wide_floating(exact.type())) overflowing_type_ = exact.type();
    } else {
      output.has_steps =
          std::ranges::any_of(allowance.worst, [](double steps) { return steps > 0 && steps < HUGE_VAL; });
      output.has_open_elements = std::ranges::count(allowance.worst, HUGE_VAL) > 0;
    }
  }
  output.has_open_elements |= output.is_wholly_open;
  for (int k = 0; k < node.input_count() && output.has_open_elements; ++k)
    has_nonfinite_input_ |= node.has_input(k) && has_nonfinite(node.value(k));
  if (facts_.follows_overflow && has_nonfinite_input_ && !facts_.is_noted)
    output.has_open_elements = output.is_wholly_open = false;
  if (is_bounded && (output.has_steps || output.has_open_elements)) output.allowed = allowance.worst;
  if (is_step_ || output.has_open_elements) output.centre = node.result(i);
  return output;
}

bool Site::has_moved_inputs() const {
  return std::ranges::any_of(watched_, [](const Watched& input) { return input.smooth.has_moved(); });
}

bool Site::may_flip() const {
  return (is_step_ && has_moved_inputs()) || std::ranges::any_of(outputs_, &Output::has_steps);
}
bool Site::may_bend() const { return has_moved_inputs(); }
bool Site::has_open_elements() const { return std::ranges::any_of(outputs_, &Output::has_open_elements); }
bool Site::has_open_shape() const { return std::ranges::any_of(outputs_, &Output::is_wholly_open); }

void Site::run(Node& node, const Kernel& kernel, const Readings& readings, const Perturbation& how) {
  for (Watched& input : watched_) {
    if (how.round == Round::kSmooth) input.smooth.add(node.input(input.input));
    if (how.round == Round::kFlips && !facts_.is_buried) input.flipped.add(node.input(input.input));
  }
  if (is_step_ && how.round == Round::kSmooth) {
    for (int i = 0; i < node.output_count(); ++i) node.output(i, outputs_[i].centre);
  } else if (!run_pushed(node, kernel, readings, how)) {
    kernel(node);
    undo_conversion(node);
    if (is_step_ && how.round == Round::kOpen && how.run >= kFirstNanTrial && !facts_.follows_overflow)
      vary_open_results(node, inputs_of(node), readings, how.run);
  }
  for (int i = 0; i < node.output_count(); ++i) {
    if (node.wants_output(i)) perturb_output(node, i, how);
  }
  // Noise narrows as it is added.
  if (facts_.narrows && overflowing_type_) narrow_results(node);
}

Array<double> Site::push_lengths(const Watched& input, const Perturbation& how) const {
  const Tensor& centre = input.smooth.centre();
  const bool reaches = how.round == Round::kReach;
  const double of_smooth =
      reaches ? deviation_ratio_limit(1, input.smooth.runs(), kChanceBeyondPush / centre.size()) : kUsualPush;
  // Our steps round their operands to a 16-bit type, which would undo a shorter push. A backend may not round them.
  const bool is_rounded = is_step_ && is_floating(centre.type()) && info(centre.type()).bits == 16;
  Array<double> lengths(centre.shape());
  parallel_for(centre.size(), 8, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double by =
          std::max(of_smooth * input.smooth.deviation(i), reaches ? kPushAfterFlips * input.flipped.deviation(i) : 0);
      lengths[i] = is_rounded && by > 0 ? std::max(by, ulp(centre.type(), element<double>(centre, i))) : by;
    }
  });
  return lengths;
}

bool Site::run_pushed(Node& node, const Kernel& kernel, const Readings& readings, const Perturbation& how) const {
  if (how.round != Round::kReach && (how.round != Round::kFlips || !is_step_)) return false;
  std::vector<Value> inputs;
  std::vector<Tensor> lengths(node.input_count(), bound_terms::real(0));
  for (const Watched& watched : watched_) {
    const auto& [input, smooth, flipped] = watched;
    const bool has_moved = smooth.has_moved() || (how.round == Round::kReach && flipped.has_moved());
    if (!has_moved || node.input(input).shape() != smooth.centre().shape()) continue;
    for (int i = std::ssize(inputs); i < node.input_count(); ++i)
      inputs.push_back(node.has_input(i) ? node.value(i) : Value());
    if (how.spare_sizes && holds_sizes(smooth.centre())) {
      inputs[input] = smooth.centre();
      continue;
    }
    const uint64_t seed =
        Random(facts_.number << 24 ^ input << 16 ^ static_cast<int>(how.round) << 8 ^ how.run / 2).bits();
    const Array<double> own = push_lengths(watched, how);
    inputs[input] = pushed(node.input(input), own, keys_for(seed, smooth.centre(), how), how.run);
    lengths[input] = own;
  }
  if (inputs.empty()) return false;
  if (is_step_ && meets_points(how.run) && pairs_elements(node)) {
    const auto is_near = [](double a, double b, double by_a, double by_b) {
      return by_a + by_b > 0 && by_a + by_b < HUGE_VAL && std::fabs(a - b) <= by_a + by_b ? 1.0 : 0.0;
    };
    const Array<double> near(bound_terms::each(is_near, node.input(0), node.input(1), lengths[0], lengths[1]));
    inputs[0] = made_equal(inputs[0].tensor(), inputs[1].tensor(), near);
  }
  const LoneNode alone(node.spec(), kernel, std::move(inputs), wanted_outputs(node), readings);
  for (int i = 0; i < node.output_count(); ++i) node.output(i, alone.output(i));
  if (is_step_ && alone.met_unspecified()) vary_open_results(node, inputs_of(alone.node()), readings, how.run);
  return true;
}

void Site::perturb_output(Node& node, int i, const Perturbation& how) const {
  const Output& output = outputs_[i];
  const auto seed_for = [&](int run) {
    return Random(~(facts_.number << 24 ^ i << 16 ^ static_cast<int>(how.round) << 8 ^ run)).bits();
  };
  const bool is_open_round = how.round == Round::kOpen;
  if (!output.noise.is_silent() && !is_open_round) {
    const Tensor& x = node.result(i).tensor();
    if (is_floating(x.type())) {
      node.output(
          i, output.noise.added_to(x, seed_for(how.run), facts_.narrows, x.is_sole_owner(), how.run == kRunAtZero));
    } else {
      node.output(i, as_complex(rounded(output.noise.added_to(as_reals(x), seed_for(how.run), false, false))));
    }
  }
  const bool flips = how.round == Round::kFlips || how.round == Round::kReach;
  const bool has_steps = output.has_steps && node.result(i).tensor().size() == output.allowed->size();
  const bool may_miss = i == 0 && is_quantizer_ && has_moved_inputs();
  if (flips && (has_steps || may_miss)) {
    const bool misses_all = how.round == Round::kReach && !facts_.is_buried;
    const Tensor& codes = node.result(i).tensor();
    const bool by_value = may_miss && watched_.front().smooth.centre().size() == codes.size();
    const auto keys = [&](uint64_t seed) {
      return by_value ? keys_for(seed, watched_.front().smooth.centre(), how) : Keys(seed);
    };
    const auto steps = [&, missed = keys(~seed_for(how.run))](int64_t k) {
      const bool misses = may_miss && (misses_all || Random(missed[k]).bits() % kCodesPerMiss == 0);
      return std::max(misses ? 1.0 : 0.0, has_steps ? (*output.allowed)[k] : 0);
    };
    node.output(i, stepped(codes, steps, keys(seed_for(how.run / 2)), how.run));
  }
  if (!output.has_open_elements) return;
  // An overflow, or an infinity among the inputs, may give anything; a choice among finite values stays finite.
  const bool may_be_nan = !facts_.is_noted || has_nonfinite_input_;
  node.output(i, with_other_values(node.result(i), output.centre, output.allowed ? &*output.allowed : nullptr,
                                   may_be_nan, seed_for(how.run / 2), is_open_round ? how.run : -1));
}

}  // namespace assay
