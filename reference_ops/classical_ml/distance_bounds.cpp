#include "reference_ops/bounds/terms.h"
#include "reference_ops/classical_ml/distances.h"
#include "reference_ops/primitives/functions/elementary.h"

namespace assay {
namespace {

using namespace bound_terms;

// How far the root of r^2 moves when that moves by `error`.
double of_root(double r, double error) {
  return r * r > error ? error / (r + std::sqrt(r * r - error)) : std::sqrt(r * r + error);
}

void cdist(ErrorBudget& budget) {
  const Points points = read_points(budget.node());
  const double terms = points.a.dim(1);
  const Tensor of_a = total_of_squares(points.a, {1});
  const Tensor of_b = total_of_squares(points.b, {1}).reshaped({points.b.dim(0)});
  allow_both(budget, 0, [&](Figure figure) {
    const double lost = (budget.sum_unit() * figure.steps(terms) + 2 * budget.unit()) * points.conditioning;
    const auto error = [=, kind = points.error, limit = budget.sum_overflow(), least = terms * underflow(budget),
                        entropy = 2 + math::log(terms + 1)](double r, double aa, double bb) {
      const double square = aa + bb + 2 * std::sqrt(aa) * std::sqrt(bb);
      if (!(square <= limit)) return kNoDemand;
      switch (kind) {
        case DistanceError::kRelative:
          return 2 * lost * r;
        case DistanceError::kSquare:
          return lost * square + least;
        case DistanceError::kRootOfSquare:
          return of_root(r, lost * square + least);
        case DistanceError::kFromOne:
          return 2 * lost + least / std::min(aa, bb);
        case DistanceError::kRootOfEntropy:
          return of_root(r, lost * entropy);
      }
      return kNoDemand;
    };
    return each(error, budget.exact(), of_a, of_b);
  });
}

const BoundRules kDistances([](BoundRules& rules) { rules.add({"com.microsoft.CDist"}, cdist); });

}  // namespace
}  // namespace assay
