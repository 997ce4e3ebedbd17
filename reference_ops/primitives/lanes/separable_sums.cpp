#include "reference_ops/primitives/lanes/separable_sums.h"

#include <algorithm>

#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

bool picks(std::span<const WeightedSums::Term> terms) { return terms.size() == 1 && terms[0].weight == 1; }

bool is_identity(const WeightedSums& sums, int64_t length) {
  for (int64_t p = 0; p < sums.size(); ++p) {
    if (!picks(sums.terms(p)) || sums.terms(p)[0].source != p) return false;
  }
  return sums.size() == length;
}

// Axes that shrink go first, which keeps the intermediate results small. The last axis, which cannot use vectors, is
// resampled when they are smallest.
std::vector<const AxisSums*> order_passes(const std::vector<AxisSums>& axes, const Shape& shape) {
  std::vector<const AxisSums*> passes;
  for (const AxisSums& pass : axes) {
    if (!is_identity(pass.sums, shape[pass.axis])) passes.push_back(&pass);
  }
  const auto shrinks = [&](const AxisSums* pass) { return pass->sums.size() < shape[pass->axis]; };
  std::ranges::reverse(std::ranges::stable_partition(passes, shrinks));
  return passes;
}

Tensor pick(const Tensor& input, const AxisSums& pass) {
  Ints positions(pass.sums.size());
  for (int64_t p = 0; p < pass.sums.size(); ++p) {
    if (!pass.sums.terms(p).empty()) positions[p] = pass.sums.terms(p)[0].source;
  }
  return take(input, pass.axis, positions);
}

}  // namespace

bool AxisSums::only_picks() const {
  for (int64_t p = 0; p < sums.size(); ++p) {
    if (!picks(sums.terms(p)) && !sums.terms(p).empty()) return false;
  }
  return true;
}

Tensor apply_separable(Tensor input, const std::vector<AxisSums>& axes, ElementType storage) {
  const std::vector<const AxisSums*> passes = order_passes(axes, input.shape());
  for (const AxisSums* pass : passes) {
    if (pass->only_picks()) {
      input = pick(input, *pass);
      continue;
    }
    Shape shape = input.shape();
    shape[pass->axis] = pass->sums.size();
    Tensor result(input.type(), pass == passes.back() ? storage : ElementType::kFloat64, shape);
    input = pass->sums.apply_along(std::move(result), input, pass->axis);
  }
  return input;
}

}  // namespace assay
