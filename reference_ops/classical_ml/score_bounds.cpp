#include "reference_ops/classical_ml/score_bounds.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference_ops/classical_ml/scores.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

// One example: its raw scores, their errors, and the transformed scores.
struct Row {
  std::span<const double> scores;
  std::span<const double> errors;
  std::span<const double> results;
};

// Whether each score is surely zero or surely not, and a backend that shifts by a zero still has digits left.
bool zeros_are_clear(const Row& row) {
  bool has_large = false;
  for (size_t i = 0; i < row.scores.size(); ++i) {
    if (row.scores[i] == 0 && row.errors[i] < 0x1p-100) continue;
    if (!(std::fabs(row.scores[i]) - row.errors[i] > 2e-7)) return false;
    has_large |= row.scores[i] > -60;
  }
  return has_large;
}

void propagate(PostTransform transform, const Row& row, double u, std::span<double> out) {
  const double peak = maximum(row.scores);
  const double largest_error = maximum(row.errors);
  const bool is_clear = transform != PostTransform::kSoftmaxZero || zeros_are_clear(row);
  for (size_t i = 0; i < out.size(); ++i) {
    const double s = row.scores[i];
    const double e = row.errors[i];
    const double r = row.results[i];
    if (transform == PostTransform::kNone) {
      out[i] = e;
    } else if (transform == PostTransform::kLogistic) {
      // Its tail may be taken as 1 minus the other side.
      out[i] = logistic(e - std::fabs(s)) - logistic(-std::fabs(s)) + 8 * u;
    } else if (transform == PostTransform::kProbit) {
      // It may be taken as a function of 2s - 1. Within half the way to a pole, the slope at most doubles.
      const double moved = e + 2 * u;
      const double slope = math::exp(r * r / 2) * std::numbers::sqrt2 / std::numbers::inv_sqrtpi;
      out[i] = 2 * moved < std::min(s, 1 - s) ? 2 * moved * slope + 8 * u * std::fabs(r) : HUGE_VAL;
    } else {
      const double exponent = 2 * largest_error + u * (peak - s + 2.0 * std::ssize(out) + 8);
      out[i] = is_clear && exponent < 1 ? r * math::expm1(exponent) : HUGE_VAL;
    }
    if (!(e < HUGE_VAL) || std::isnan(out[i])) out[i] = HUGE_VAL;
  }
}

}  // namespace

int score_output(const ErrorBudget& budget) { return budget.node().spec().op.ends_with("Classifier") ? 1 : 0; }

Variant untransformed(const ErrorBudget& budget) {
  const bool numbered = budget.node().spec().op == "TreeEnsemble";
  return Variant(budget).set("post_transform", numbered ? Attribute(int64_t{0}) : Attribute(std::string("NONE")));
}

Array<double> allow_scores(ErrorBudget& budget, const RawScores& raw) {
  const int output = score_output(budget);
  const Array<const double> results = Variant(budget).run(budget.node().input(0), output);
  const PostTransform transform = post_transform_of(budget.node());
  const int64_t width = results.dim(1);
  const auto carried = [&](const Array<double>& errors) {
    Array<double> out(results.shape());
    for (int64_t at = 0; at < out.size(); at += width) {
      propagate(transform, {raw.exact.span(at, width), errors.span(at, width), results.span(at, width)}, budget.unit(),
                out.span(at, width));
    }
    // Two scores may stand for one, and may then be left untransformed.
    for (int64_t i = 0; output == 1 && width == 2 && transform != PostTransform::kNone && i < out.size(); ++i)
      out[i] = std::max(out[i], errors[i] + 8 * budget.unit());
    return out;
  };
  Array<double> worst = carried(raw.worst);
  budget.allow(output, worst, carried(raw.typical));
  return worst;
}

void allow_scores_and_labels(ErrorBudget& budget, const RawScores& raw) {
  const Array<double> errors = allow_scores(budget, raw);
  // A backend may compare the scores before or after the transform, and after rounding them.
  const Array<const double> results = Variant(budget).run(budget.node().input(0), 1);
  const auto margin = [&](int64_t i) { return errors[i] + budget.unit() * std::fabs(results[i]) + 0x1p-126; };
  const int64_t width = results.dim(1);
  allow_labels(budget, [&](int64_t row) {
    const std::span<const double> scores = raw.exact.span(row * width, width);
    const int64_t top = row * width + (std::ranges::max_element(scores) - scores.begin());
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      if (i != top && !(results[top] - margin(top) > results[i] + margin(i))) return true;
    }
    return false;
  });
}

void allow_labels(ErrorBudget& budget, FunctionRef<bool(int64_t)> is_doubtful) {
  if (!budget.node().wants_output(0)) return;
  const Tensor& labels = budget.node().result(0).tensor();
  const Array<double> allowed(labels.shape());
  for (int64_t row = 0; row < labels.size(); ++row) allowed[row] = is_doubtful(row) ? HUGE_VAL : 0;
  if (std::ranges::count(allowed, HUGE_VAL) > 0) budget.allow(0, allowed);
}

}  // namespace assay
