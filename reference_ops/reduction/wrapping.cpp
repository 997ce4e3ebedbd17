#include "reference_ops/reduction/wrapping.h"

#include <cmath>

#include "reference_ops/primitives/convert.h"

namespace assay {

void note_if_wrapped(const Node& node, const Tensor& result, const Tensor& in_double) {
  const Array<const double> exact = widen<double>(rounded(result));
  const Array<const double> estimate = widen<double>(in_double);
  const double half_turn = std::ldexp(0.5, info(result.type()).bits);
  for (int64_t i = 0; i < exact.size(); ++i) {
    if (std::fabs(exact[i] - estimate[i]) >= half_turn) {
      return node.unspecified(text("the result does not fit ", result.type(), ", and wraps"));
    }
  }
}

}  // namespace assay
