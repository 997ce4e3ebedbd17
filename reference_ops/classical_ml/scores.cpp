#include "reference_ops/classical_ml/scores.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/elementwise/activation_formulas.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The inverse of the standard normal distribution function.
double probit(double p) {
  if (p > 0.5) return -probit(1 - p);
  if (!(p > 0)) return p == 0 ? -kInfinity : std::nan("");
  if (p == 0.5) return 0;
  // A first guess within 4.5e-4 (Abramowitz and Stegun, 26.2.23), which Halley's method refines.
  const double t = std::sqrt(-2 * math::log(p));
  double x = (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t;
  for (int step = 0; step < 3; ++step) {
    const double z = x / std::numbers::sqrt2;
    const double excess = p > 0.25 ? math::erf(z) / 2 - (p - 0.5) : math::erfc(-z) / 2 - p;
    const double newton = excess / (math::exp(-z * z) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2));
    x -= newton / (1 + x * newton / 2);
  }
  return x;
}

// ONNX does not define SOFTMAX_ZERO. Its runtimes leave out the scores this close to zero.
bool counts_as_zero(double score) { return std::fabs(score) <= double{1e-7F}; }

Tensor softmax_rows(const Node& node, Tensor result, const Tensor& scores, bool skips_zeros) {
  std::atomic<bool> met_empty_row = false;
  const auto formula = [&](int64_t, std::span<const double> in, std::span<double> out) {
    if (skips_zeros && std::ranges::all_of(in, counts_as_zero)) {
      met_empty_row = true;
      std::ranges::fill(out, 0);
      return;
    }
    for (size_t i = 0; i < in.size(); ++i) out[i] = skips_zeros && counts_as_zero(in[i]) ? -kInfinity : in[i];
    softmax_lane(out, out);
  };
  result = map_lanes<double, double>(std::move(result), scores, Lanes(scores.shape(), 1), formula);
  if (met_empty_row) node.unspecified("SOFTMAX_ZERO leaves a row of zeros as it is");
  return result;
}

}  // namespace

PostTransform post_transform_of(const Node& node) {
  if (node.spec().op != "TreeEnsemble")
    return node.choice<PostTransform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  return static_cast<PostTransform>(integer_between(node, "post_transform", 0, 4));
}

Tensor transformed(const Node& node, const Tensor& scores, ElementType type) {
  const PostTransform transform = post_transform_of(node);
  if (transform == PostTransform::kNone) return scores.declared_as(type);
  const Tensor result = node.allocate(type, scores.shape());
  if (transform == PostTransform::kLogistic) return map<double, double>(result, &logistic, scores);
  if (transform == PostTransform::kProbit) return map<double, double>(result, &probit, scores);
  return softmax_rows(node, result, scores, transform == PostTransform::kSoftmaxZero);
}

double logistic(double x) {
  formulas::sigmoid({&x, 1}, {&x, 1});
  return x;
}

Array<const double> as_decided(const Node& node, const Tensor& scores) {
  const bool wide = node.input(0).type() == ElementType::kFloat64;
  return widen<double>(wide ? scores : converted(scores, ElementType::kFloat32));
}

Tensor with_complement(const Tensor& scores, double total) {
  const auto complement = [total](double score) { return total - score; };
  return concatenate({map<double, double>(Tensor::like(scores, scores.shape()), complement, scores), scores}, 1);
}

Tensor ScorePair::scores(const Node& node, const Tensor& score) const {
  const Tensor pair = with_complement(score, total);
  return is_transformed ? transformed(node, pair) : pair.declared_as(ElementType::kFloat32);
}

ScorePair read_score_pair(const Node& node, double total) {
  const std::string_view point = total == 0 ? "a binary classifier's single score s is expanded to (-s, s)"
                                            : "a binary classifier's single score s is expanded to (1 - s, s)";
  // No two runtimes agree on what PROBIT makes of them.
  if (post_transform_of(node) == PostTransform::kProbit) {
    node.unspecified(point);
    return {total};
  }
  const int reading = node.reading(4, point);
  return {reading % 2 == 0 ? total : 1 - total, reading < 2};
}

Tensor class_labels(const Node& node) {
  const std::string_view integers =
      node.spec().op == "TreeEnsembleClassifier" ? "classlabels_int64s" : "classlabels_ints";
  Tensor labels = required_list(node, {integers, "classlabels_strings"});
  require(labels.size() > 0, "it has no class labels");
  return labels;
}

Tensor top_labels(const Node& node, const Tensor& labels, const Tensor& scores) {
  const Array<const double> decided = as_decided(node, scores);
  const Array<int64_t> winners(Shape{scores.dim(0)});
  bool met_nan = false;
  for (int64_t n = 0; n < winners.size(); ++n) {
    const std::span<const double> row = decided.span(n * labels.size(), labels.size());
    const auto nan = std::ranges::find_if(row, [](double score) { return std::isnan(score); });
    met_nan |= nan != row.end();
    winners[n] = (nan != row.end() ? nan : std::ranges::max_element(row)) - row.begin();
  }
  if (met_nan) node.unspecified("the first class whose score is NaN wins");
  return take(labels, 0, winners.span());
}

Array<const double> base_values(const Node& node) { return real_list(node, {"base_values", "base_values_as_tensor"}); }

bool has_two_base_values(const Node& node) {
  const Array<const double> base = base_values(node);
  return base.size() == 2 && base[0] != base[1];
}

}  // namespace assay
