#pragma once

#include <optional>

#include "reference_ops/base/tensor.h"

namespace assay {

// The error that an honest kernel adds to one floating result, as a standard deviation for each element.
//
// Rounding errors are not independent. Equal values are rounded alike, as in a constant image or in padding, so a part
// of each draw depends on the exact value alone. A parameter that is folded into a neighbour is rounded once for a
// whole channel, so a part may depend on the channel alone. Such errors do not average out in a later sum.
class Noise {
 public:
  enum class Rounding {
    kNever,
    kWhereInexact,
    kAlways,  // the values stand for more precise ones
  };

  Noise() = default;
  // `deviation` is the kernel's own error, before the result is rounded. Where it is infinite there is no noise.
  Noise(const Tensor& exact, const std::optional<Array<double>>& deviation, Rounding rounding, bool by_channel);

  bool is_silent() const { return is_silent_; }
  // Whether a finite element of the exact result is too large for its type.
  bool overflows() const { return overflows_; }
  bool has_infinite_deviation() const { return has_infinite_deviation_; }

  // One draw, added to a tensor of the same size, in place if `may_overwrite`. With `narrow`, what the type cannot hold
  // becomes infinite. With `meets_zero`, a value that its error can bring to zero is just that, as in a function's
  // tail, which no draw would hit.
  Tensor added_to(const Tensor& x, uint64_t seed, bool narrow, bool may_overwrite, bool meets_zero = false) const;

 private:
  // The upper half of each deviation's bits, the last of them replaced by a hash of the exact value.
  Tensor codes_;
  int64_t channels_ = 0;
  int64_t channel_length_ = 1;
  bool is_silent_ = true;
  bool overflows_ = false;
  bool has_infinite_deviation_ = false;
};

// The least magnitude that rounds to infinity; infinite for float64.
double overflow_threshold(ElementType type);

}  // namespace assay
