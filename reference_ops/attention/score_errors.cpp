#include "reference_ops/attention/score_errors.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

// The function body works out the square root of the scale in float32, whatever the operands' type.
constexpr double kScaleError = 4 * 0x1p-24;

// Calls `formula(j, score, worst, typical)` on each key of a row, in a loop that the compiler can vectorize.
template <class F>
void for_each_key(const RowErrors& row, const F& formula) {
  vectorized([row, &formula] {
    const F local = formula;
    double* __restrict scores = row.scores.data();
    double* __restrict worst = row.worst.data();
    double* __restrict typical = row.typical.data();
    for (size_t j = 0; j < row.scores.size(); ++j) local(j, scores[j], worst[j], typical[j]);
  });
}

void add_score_rounding(const RowErrors& row, double relative, double absolute) {
  for_each_key(row, [=](size_t, double score, double& worst, double& typical) {
    const double size = std::fabs(score), error = size < HUGE_VAL ? relative * size + absolute : 0;
    worst += error;
    typical += error / 2;
  });
}

}  // namespace

RowErrors RowErrors::part(KeyRange range) const {
  const auto cut = [&](std::span<double> all) { return all.subspan(range.first - keys.first, range.size()); };
  return {query, range, cut(scores), cut(worst), cut(typical)};
}

void RowErrors::fill_outside(KeyRange range, double error) const {
  for (const RowErrors& rest : {part({keys.first, range.first}), part({range.last, keys.last})}) {
    std::ranges::fill(rest.scores, 0);
    std::ranges::fill(rest.worst, error);
    std::ranges::fill(rest.typical, error);
  }
}

ScoreErrors::ScoreErrors(const ErrorBudget& budget, const AttentionLayer& layer)
    : layer_(layer),
      unit_(budget.unit()),
      sum_unit_(budget.sum_unit()),
      lean_(budget.worst_order()),
      depth_(static_cast<double>(layer.products.queries.size)),
      stored_(layer.queries.value.type()),
      softmax_(layer.softmax_type == ElementType::kUndefined ? layer.queries.value.type() : layer.softmax_type),
      coarsest_(std::max(stored_.unit, softmax_.unit)),
      underflow_(std::max(stored_.underflow, softmax_.underflow)),
      longest_product_(stored_.largest / std::max(1.0, std::fabs(layer.products.scale))) {}

// A term is rounded four times with its operands, and the roundings of the sum add like a random walk.
double ScoreErrors::term_variance() const {
  return 4 * stored_.unit * stored_.unit + 1.7 * sum_unit_ * sum_unit_ * depth_;
}

bool ScoreErrors::is_too_large(double score) const {
  return !(std::fabs(score) <= std::min(stored_.largest, softmax_.largest) / 2);
}

// The lengths of two vectors bound the sum of their products' magnitudes.
void ScoreErrors::through_product(const RowErrors& row, double query, double query_error, const double* keys,
                                  const double* key_errors) const {
  const double scale = std::fabs(layer_.products.scale), limit = longest_product_;
  const double of_terms = sum_unit_ * (depth_ + 2) + 4 * stored_.unit;
  const double of_score = 3 * stored_.unit + kScaleError;
  const double typical_of_score = 2 * stored_.unit + kScaleError + sum_unit_ * std::sqrt(depth_) / 2;
  // Equal terms make a sum's roundings lean one way.
  const double of_equal_terms = lean_ * sum_unit_ * depth_ / 4;
  for_each_key(row, [=](size_t j, double score, double& worst, double& typical) {
    const double reach = query * keys[j], size = std::fabs(score);
    const double of_operands = query_error * (keys[j] + key_errors[j]) + query * key_errors[j];
    const double most = scale * (of_terms * reach + of_operands) + of_score * size;
    const double alike = size / (scale * reach + 0x1p-1000);
    const double usual = scale * std::sqrt(typical) + (typical_of_score + of_equal_terms * alike) * size;
    worst = reach <= limit ? most : HUGE_VAL;
    typical = reach <= limit ? (usual < most ? usual : most) : HUGE_VAL;
  });
}

void ScoreErrors::through_cap(const RowErrors& row) const {
  const double softcap = std::fabs(layer_.products.softcap);
  layer_.products.cap(row.scores);
  if (softcap != 0) add_score_rounding(row, 8 * unit_ + 4 * stored_.unit, 4 * unit_ * softcap);
}

bool ScoreErrors::through_mask(const RowErrors& row) const {
  const bool sees_any = layer_.mask.apply(row.query, row.keys, row.scores);
  add_score_rounding(row, 2 * coarsest_, 0);
  return sees_any;
}

// A probability is at its highest where its own score is at its highest and all others are at their lowest. Let h be
// the probabilities that the highest scores would have under the exact divisor. By Jensen's inequality, no probability
// exceeds h[j] * sum(h), and none falls by more than it can rise.
WeightSummary ScoreErrors::through_softmax(const RowErrors& row) const {
  const double sink = layer_.sinks.empty() ? -HUGE_VAL : layer_.sinks[row.query.head];
  const double top = std::max(maximum(row.scores), sink);
  for_each_key(row,
               [top, coarsest = coarsest_, of_exp = 2 * unit_](size_t, double score, double& worst, double& typical) {
                 const double of_shift = score > -HUGE_VAL ? coarsest * (top - score) : 0;
                 typical += of_shift / 2 + of_exp;
                 worst = score + (worst + of_shift - top);
               });
  // From here on, `row.worst` holds h over the greatest probability.
  math::exp(row.worst.data(), row.worst.data(), row.keys.size());
  const double of_sink = std::isfinite(sink) ? coarsest_ * (2 * std::fabs(sink) + top - sink) + 2 * unit_ : 0;
  const double sunk = softmax_with_sink(layer_, row.query.head, row.scores);
  const double greatest = std::max(maximum(row.scores), sunk);
  const double growth = greatest * (greatest * sum(row.worst) + (sunk > 0 ? sunk * math::exp(of_sink) : 0));

  const WeightSummary summary = summarize(row, sunk * of_sink * of_sink);
  const double relative = sum_unit_ * (summary.count + 2) + 8 * unit_ + 5 * coarsest_;
  // Beyond an error of 1 in the scores, the softmax is far from linear.
  const double shared = summary.score_error < 1 ? summary.score_error + summary.common : HUGE_VAL;
  for_each_key(row, [=, underflow = underflow_](size_t, double p, double& worst, double& typical) {
    const double rise = worst * growth - p, usual = p * (typical + shared) + underflow;
    worst = (worst > 0 ? (rise < 1 ? (rise > 0 ? rise : 0) : 1) + underflow : 0) + relative * p;
    typical = usual < worst ? usual : worst;
  });
  return summary;
}

WeightSummary ScoreErrors::summarize(const RowErrors& row, double sink_variance) const {
  const std::span<const double> p = row.scores;
  std::vector<double> terms(p.size());
  for_each_key(row, [out = terms.data()](size_t j, double weight, double, double typical) {
    out[j] = weight > 0 ? weight * typical * typical : 0;
  });
  WeightSummary summary{std::sqrt(sink_variance + sum(terms)), sum_of_squares(p)};
  summary.count = static_cast<double>(
      vectorized([p] { return std::ranges::count_if(p, [](double weight) { return weight > 0; }); }));
  // Terms that equal their neighbours, as far as the sum can tell, round one way.
  terms[0] = 0;
  vectorized([p, out = terms.data(), unit = sum_unit_] {
    for (size_t j = 1; j < p.size(); ++j)
      out[j] = std::fabs(p[j] - p[j - 1]) < 2 * unit ? (p[j] < unit ? p[j] : unit) : 0;
  });
  summary.common = sum_unit_ * std::sqrt(summary.count) + lean_ * sum(terms) / 2 + 2 * coarsest_;
  return summary;
}

}  // namespace assay
