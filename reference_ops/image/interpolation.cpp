#include "reference_ops/image/interpolation.h"

#include "reference_ops/primitives/map.h"

namespace assay {

Tensor saturated_integers(const Tensor& values, double (*to_whole)(double)) {
  const double low = lowest_integer(values.type());
  const double high = std::nextafter(largest_integer(values.type()) + 1.0, 0);
  const auto saturate = [=](double value) { return std::trunc(std::clamp(to_whole(value), low, high)); };
  return map<double, double>(Tensor(values.type(), values.shape()), saturate, values);
}

}  // namespace assay
