#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "reference_ops/base/value.h"

namespace assay {

// How far a floating value may stray. Under every rule shapes, types, integers and strings must be equal, NaN equals
// NaN, and an infinity equals only itself. The first rule measures a complex error by its modulus, the others by its
// parts.
struct Tolerance {
  enum class Rule {
    kOnnx,   // |got - want| <= atol + rtol * |want|
    kUlp,    // at most `max_ulp` representable values apart
    kRms,    // MIGraphX's: RMS(got - want) / largest magnitude <= `rms_epsilons` times the type's epsilon
    kBound,  // derived from the model and its inputs: see model_bounds.h
  };

  Rule rule = Rule::kOnnx;
  double rtol = 1e-3;
  double atol = 1e-7;
  double max_ulp = 4;
  double rms_epsilons = 80;
  // Whether +0 and -0 differ. They always do where no ULP is allowed.
  bool signed_zeros = false;
};

// An error counts as rounding up to this many ULP of a tensor's scale, and never past this share of it.
inline constexpr double kRoundingUlps = 256;
inline constexpr double kRoundingShare = 0.02;

// Equal, or both NaN.
inline bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// "onnx", "ulp", "rms" or "bound".
Tolerance::Rule parse_rule(std::string_view name);

// Where in a tensor the error lies: its last axis across and the others down, each shrunk to a few cells.
// A cell is a digit: 0 for no difference, 1 for one within the tolerance, 2 and more for each tenfold step past it.
struct ErrorMap {
  Shape shape;
  int columns = 0;
  std::string cells;
};

struct Mismatch {
  std::string message;
  std::optional<ErrorMap> map;
  // Set where every difference is of the size of rounding: a tolerance under which they would pass.
  std::optional<double> needed_rtol;
  std::optional<double> needed_atol;
};

// How many values of `type` lie between the two, counting one end; infinite if only one of them is NaN.
double ulp_distance(ElementType type, double a, double b);

// `excess[i]` is element i's error over its allowance: more than 1 where it fails.
ErrorMap map_errors(const Array<double>& excess);
// Describes the failing elements, if there are any.
std::optional<Mismatch> describe_excess(const Tensor& got, const Tensor& want, const Array<double>& excess);
// Null if the two have one type and shape.
std::optional<Mismatch> compare_layout(const Tensor& got, const Tensor& want);

// Of two floating tensors of one shape: the zeros that have the wrong sign, if there are any.
std::optional<Mismatch> compare_zeros(const Tensor& got, const Tensor& want);

std::optional<Mismatch> compare(const Value& got, const Value& want, const Tolerance& tolerance);

// The first output that differs, named in the message. In those that `moved` marks, zeros must have their signs.
std::optional<Mismatch> compare_outputs(const std::vector<Value>& got, const std::vector<Value>& want,
                                        const std::vector<ValueInfo>& declared, const Tolerance& tolerance,
                                        const std::vector<bool>& moved = {});

}  // namespace assay
