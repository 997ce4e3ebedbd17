#include "reference_ops/classical_ml/examples.h"

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {

Tensor as_examples(const Tensor& x) {
  require(x.rank() == 1 || x.rank() == 2, "the input must be of shape [N, F] or [F], not ", x.shape());
  return x.rank() == 1 ? x.reshaped({1, x.size()}) : x;
}

Tensor comparable(const Tensor& x) {
  if (x.type() != ElementType::kInt64) return rounded(x);
  // The bits that a double would drop are folded into one that it keeps, so the value cannot land on a threshold.
  const auto rounded_to_odd = [](int64_t value) {
    constexpr int64_t kExact = int64_t{1} << 53;
    constexpr int64_t kDropped = 0x7FF;
    const bool exact = (value >= -kExact && value <= kExact) || (value & kDropped) == 0;
    return exact ? value : (value & ~kDropped) | (kDropped + 1);
  };
  return map<double, int64_t>(Tensor(ElementType::kFloat64, x.shape()), rounded_to_odd, x);
}

}  // namespace assay
