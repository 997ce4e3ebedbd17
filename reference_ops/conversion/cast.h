#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// What the node's `saturate` attribute makes of a value on its way to a float8 type. Other types are left alone.
class Saturation {
 public:
  Saturation(const Node& node, ElementType type, bool keeps_infinity = false);

  double operator()(double x) const {
    const double clamped = x > largest_ ? largest_ : x < -largest_ ? -largest_ : x;
    return keeps_infinity_ && __builtin_isinf(x) ? x : clamped;
  }

 private:
  double largest_;
  bool keeps_infinity_;
};

// To be called where a NaN was cast to the floating type `type`, which may have none.
void note_lost_nan(const Node& node, ElementType type);

// Converts as Cast does, with its notes.
Tensor cast(const Node& node, const Tensor& x, ElementType to);

}  // namespace assay
