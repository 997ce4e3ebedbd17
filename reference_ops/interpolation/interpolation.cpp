#include "reference_ops/interpolation/interpolation.h"

#include "reference_ops/primitives/map.h"

namespace assay {

Tensor saturated_integers(const Tensor& values, double (*to_whole)(double)) {
  const auto saturate = [to_whole, low = lowest_integer(values.type()),
                         high = largest_integer(values.type())](double value) {
    const double whole = to_whole(value);
    if (whole < 0) return static_cast<uint64_t>(whole <= low ? low : static_cast<int64_t>(whole));
    return whole < high ? static_cast<uint64_t>(whole) : high;
  };
  return map<uint64_t, double>(Tensor(values.type(), values.shape()), saturate, values);
}

}  // namespace assay
