#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

using enum ElementType;

// Each of the two products may be rounded to the operands' type before they are added.
void rotary_embedding(ErrorBudget& budget) {
  const bool uncertain = budget.uncertainty(0) || budget.uncertainty(1) || budget.uncertainty(2);
  const Tensor x = rounding_magnitudes(budget, 0), cosines = rounding_magnitudes(budget, 1),
               sines = rounding_magnitudes(budget, 2);
  const Tensor negated = map<double, double>(Tensor(kFloat64, sines.shape()), std::negate(), sines);
  const Array<double> none(sines.shape());
  // Of the two signs of the sines, one makes an element's products add. With neither, only what is not rotated is left.
  const auto error = [unit = rounding_unit(x.type()) * (uncertain ? 3.01 : 1.01), limit = info(x.type()).largest](
                         double plus, double minus, double unrotated) {
    const double size = std::max(plus, minus);
    return unrotated > 0 ? 0 : size <= limit ? unit * size : INFINITY;
  };
  budget.allow(0, map<double, double, double, double>(Tensor(kFloat64, x.shape()), error,
                                                      budget.evaluate({{0, x}, {1, cosines}, {2, sines}}),
                                                      budget.evaluate({{0, x}, {1, cosines}, {2, negated}}),
                                                      budget.evaluate({{0, x}, {1, none}, {2, none}})));
}

const BoundRules kRotaryEmbedding([](BoundRules& rules) { rules.add({"RotaryEmbedding"}, rotary_embedding); });

}  // namespace
}  // namespace assay
