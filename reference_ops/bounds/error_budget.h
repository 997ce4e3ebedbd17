#pragma once

#include <functional>

#include "reference_ops/bounds/readings.h"
#include "reference_ops/core/registry.h"

// Error bounds: how far a correct backend's result may lie from the exact one, element by element.
// Each family has a file of rules, *_bounds.cpp, beside its kernels. Nothing here runs unless bounds are asked for.
namespace assay {

// Roundings cancel over many elements, and a wrong constant does not: it moves them all one way. Each array has the
// output's shape.
struct Lean {
  Array<double> direction;   // in which such a fault moves each element
  Array<double> systematic;  // the part of each element's honest error that need not cancel
  Array<double> stepwise;    // the result if every intermediate is rounded to the output's type
};

// What is allowed for one output, beyond rounding the exact value to the output's type.
struct Allowance {
  enum class Kind {
    kExact,     // the exact value, correctly rounded
    kBounded,   // within `worst`
    kAnything,  // ONNX leaves it open, its shape included
  };

  Kind kind = Kind::kExact;
  // Of the output's shape, with a last axis of two for the parts of a complex one. Infinity here and in `typical` makes
  // no demand on an element, which may then even be NaN.
  Array<double> worst;
  // Optional. The root mean square of error / typical may not pass 1, which catches faults that `worst` is too wide
  // for.
  std::optional<Array<double>> typical;
  // Optional, and only beside `typical`.
  std::optional<Lean> lean;
  // It was estimated from a few perturbed runs, so single elements may lie far above `typical`.
  bool sampled = false;
  // Rounding or an open point may give the output another shape, and then nothing is demanded of it.
  bool shape_may_differ = false;
};

// A demand that no bound on single elements can express, such as a distribution. It is given a backend's outputs, of
// the right types and shapes, and absent where they are not shown; it says what is wrong with them.
using OutputCheck = std::function<std::optional<std::string>(const std::vector<Value>& outputs)>;

// What a rule works with. It starts with every output exact.
class ErrorBudget {
 public:
  // The node, already run in double precision.
  const Node& node() const { return node_; }
  Array<const double> input(int i) const;
  // Unrounded. Complex values, here and in `input` and `evaluate`, come as pairs along a last axis.
  Array<const double> exact(int output = 0) const;

  // The relative error of one honest operation: 2^-53 if the first floating output (or, with none, input) is float64,
  // else 2^-24, since backends compute the narrower types in float32.
  double unit() const { return unit_; }
  // The same for one step of a long sum, which follows the backend's declared accumulator.
  double sum_unit() const { return sum_unit_; }
  // The largest finite value of the type that `unit` belongs to: an intermediate past it overflows in an honest
  // backend.
  double overflow() const;
  // The same for a long sum, whose accumulator may be float16.
  double sum_overflow() const;

  // Whole-model bounds ask the same rules for the usual size of an honest error instead: see `estimate_noise`. The
  // functions below then scale what they are given, so few rules need to ask.
  bool estimates_noise() const { return worst_order_.has_value(); }
  double worst_order() const { return worst_order_.value_or(1); }

  // Those that were chosen, for a rule that runs a kernel by itself.
  const Readings& readings() const { return readings_; }

  // Runs the same kernel, unrounded, with some inputs replaced.
  Array<const double> evaluate(const std::vector<std::pair<int, Tensor>>& replaced, int output = 0) const;

  // How far the backend's own value of an input may lie from ours: it may keep more precision between nodes than it
  // shows, or flush subnormals. Empty if not at all. A rule that asks thereby takes on adding the effect. For an input
  // that it does not ask about, the effect is measured by moving the input, which is blunter and slower.
  const std::optional<Array<double>>& uncertainty(int i);

  // These add up. `worst` and `typical` are broadcast to the output's shape; NaN counts as infinity. For an integer or
  // bool output, 1 admits either neighbour of a step. Rounding to the output's type and underflow are allowed for
  // already.
  void allow(int output, const Tensor& worst);
  void allow(int output, const Tensor& worst, const Tensor& typical);
  void allow_anything(int output);
  // Makes no demand where `open`, which broadcasts to the output, is not zero.
  void lift_demand(const Tensor& open, int output = 0);
  // What has been allowed for each element so far, to read or to change. The output must have been given an allowance.
  const Array<double>& allowed(int output = 0) const { return allowances_[output].worst; }
  // The check may outlive the budget and its node.
  void demand(OutputCheck check) { check_ = std::move(check); }
  void limit_lean(int output, Lean lean) { allowances_[output].lean = std::move(lean); }
  // If the kernel made an `unspecified` note, nothing at all is demanded, unless the rule says with this call that it
  // has lifted the demand from just the elements concerned. A point with several readings (`Node::reading`) needs no
  // call, since the rule is applied to each; one with `kAnyOrder` counts as a note, unless noise is estimated.
  void covers_unspecified() { covers_unspecified_ = true; }
  bool met_unspecified() const { return met_unspecified_; }

  // Rules that many operators share.

  // For an operator whose output elements each depend on one element of each input: allows `ulps` units in the last
  // place of the working type, plus `absolute` times `unit()`. It measures the effect of uncertain inputs exactly.
  void elementwise(double ulps, double absolute = 0);

  // For an output that is a sum of at most `terms` products, each of one element of every input in `factors` and a
  // positive constant, plus elements of the inputs in `addends` (omitted ones are skipped): convolutions, matrix
  // products, sums, averages. It covers any order of summation, overflow of partial sums and uncertain inputs.
  void sum_of_products(const std::vector<int>& factors, const std::vector<int>& addends, int64_t terms, int output = 0);

 private:
  friend class BoundDerivation;
  ErrorBudget(const Node& node, const Kernel& kernel, const Readings& readings)
      : node_(node), kernel_(kernel), readings_(readings) {}

  void add_to_worst(int output, const Tensor& error, double share);
  void estimate_sum_noise(const std::vector<int>& factors, const std::vector<int>& addends, double terms, int output);
  void measure_uncertain_inputs(bool is_elementwise);

  const Node& node_;
  const Kernel& kernel_;
  const Readings& readings_;
  std::optional<double> worst_order_;
  OutputCheck check_;
  double unit_ = 0;
  double sum_unit_ = 0;
  std::vector<std::optional<Array<double>>> uncertainties_;
  std::vector<bool> uncertainty_is_covered_;
  std::vector<Allowance> allowances_;
  bool met_unspecified_ = false;
  bool covers_unspecified_ = false;
};

using BoundRule = std::function<void(ErrorBudget&)>;

// A family's *_bounds.cpp defines one of these. Operators are named as in the registry; a rule serves all versions.
class BoundRules {
 public:
  explicit BoundRules(void (*add_rules)(BoundRules&));

  void add(std::initializer_list<std::string_view> ops, const BoundRule& rule);
  // For operators that move, select or compare values, or compute in integers: they have one right answer, and rounding
  // their inputs first or their outputs afterwards comes to the same.
  void exact(std::initializer_list<std::string_view> ops);

  // Null where there is none.
  static const BoundRule* find(std::string_view op);
};

// |x|, in float64 storage and with the declared type kept.
Tensor magnitudes(const Tensor& x);

}  // namespace assay
