#include <algorithm>
#include <cmath>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/classical_ml/linear.h"
#include "reference_ops/classical_ml/score_bounds.h"
#include "reference_ops/classical_ml/scores.h"
#include "reference_ops/classical_ml/support_vectors.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"

// Each raw score is a sum. The sum of its terms' magnitudes comes from running the model on the magnitudes of its
// weights.
namespace assay {
namespace {

double magnitude(double x) { return std::fabs(x); }

// `error(i, row)` gives the worst and the typical error of each score.
RawScores raw_scores(const ErrorBudget& budget, const Variant& model,
                     FunctionRef<std::pair<double, double>(int64_t, int64_t)> error) {
  const Array<const double> exact = model.run(budget.node().input(0), score_output(budget));
  RawScores raw{exact, Array<double>(exact.shape()), Array<double>(exact.shape())};
  for (int64_t i = 0; i < exact.size(); ++i) std::tie(raw.worst[i], raw.typical[i]) = error(i, i / exact.dim(1));
  return raw;
}

// For a sum whose terms have magnitudes that add up to `size`, and that takes `steps` roundings.
std::pair<double, double> sum_error(const ErrorBudget& budget, double size, double steps) {
  size = std::fabs(size);
  if (!(size <= budget.overflow())) return {HUGE_VAL, HUGE_VAL};
  const double error = std::max(budget.unit(), budget.sum_unit()) * size;
  return {error * steps, error * std::min(steps, std::sqrt(steps) + steps / 4)};
}

// The Euclidean length of each row, or infinity where a backend's conversion to float32 overflows.
Array<const double> lengths(const ErrorBudget& budget, const Tensor& rows) {
  const auto length = [&](int64_t, std::span<const double> row, std::span<double> out) {
    out[0] = std::sqrt(sum_of_squares(row));
    if (!(out[0] <= budget.overflow())) out[0] = HUGE_VAL;
  };
  return widen<double>(
      map_lanes<double, double>(Tensor(ElementType::kFloat64, {rows.dim(0)}), rows, Lanes(rows.shape(), 1), length));
}

// Most notes concern the rows that have a NaN or only zeros, of which the bounds demand nothing. These concern all.
void cover_open_rows(ErrorBudget& budget, int64_t width) {
  const Node& node = budget.node();
  const bool has_odd_pair = score_output(budget) == 1 && width == 2 &&
                            (post_transform_of(node) == PostTransform::kProbit || has_two_base_values(node));
  if (!has_odd_pair && real_list(node, {"rho"}).size() <= 1) budget.covers_unspecified();
}

void allow_model(ErrorBudget& budget, const RawScores& raw) {
  cover_open_rows(budget, raw.exact.dim(1));
  if (score_output(budget) == 1) return allow_scores_and_labels(budget, raw);
  allow_scores(budget, raw);
}

RawScores dot_scores(const ErrorBudget& budget, const Variant& model) {
  const Tensor x = as_examples(budget.node().input(0));
  const Array<const double> length = lengths(budget, x);
  const Array<const double> size =
      Variant(model).change({"coefficients", "intercepts", "rho"}, magnitude).run(magnitudes(x), score_output(budget));
  return raw_scores(budget, model, [&](int64_t i, int64_t row) {
    return sum_error(budget, length[row] < HUGE_VAL ? size[i] : HUGE_VAL, x.dim(1) + 3.0);
  });
}

RawScores kernel_scores(const ErrorBudget& budget, const Variant& model) {
  const Node& node = budget.node();
  const Tensor x = as_examples(node.input(0));
  const int output = score_output(budget);
  const std::string& kernel = node.string("kernel_type");
  std::vector<double> parameters = node.has("kernel_params") ? node.reals("kernel_params") : std::vector<double>();
  parameters.resize(3);
  const double gamma = std::fabs(parameters[0]);
  const Tensor flat = required_list(node, {"support_vectors"});
  const int64_t count = x.dim(1) > 0 ? flat.size() / x.dim(1) : std::ssize(node.reals("coefficients"));
  const double dot_steps = x.dim(1) + 4.0;
  const double sum_steps = count + 10.0;
  const Array<const double> length = lengths(budget, x);

  Variant sizes = Variant(model).change({"coefficients", "rho"}, magnitude);
  if (kernel == "RBF") {
    // The squared distance may be expanded, and then errs by a share of (|x| + |v|)^2.
    const double longest = maximum(lengths(budget, flat.reshaped({count, x.dim(1)})).span());
    const Array<const double> size = sizes.run(x, output);
    return raw_scores(budget, model, [&](int64_t i, int64_t row) {
      const double steps = sum_steps + gamma * dot_steps * (length[row] + longest) * (length[row] + longest);
      return sum_error(budget, steps * budget.unit() < 0.25 ? size[i] : HUGE_VAL, steps);
    });
  }
  sizes.change({"support_vectors"}, magnitude);
  if (kernel != "LINEAR") sizes.set("kernel_type", std::string("POLY"));
  const auto of_degree = [&](double degree) {
    return sizes.set("kernel_params", std::vector{gamma, std::fabs(parameters[1]), degree}).run(magnitudes(x), output);
  };
  const double degree = kernel == "POLY" ? parameters[2] : 1;
  const bool is_whole = degree >= 0 && degree == std::floor(degree);
  const Array<const double> size = of_degree(degree);
  // Tanh has an absolute error.
  const Array<const double> weight = of_degree(kernel == "SIGMOID" ? 0 : degree);
  return raw_scores(budget, model, [&](int64_t i, int64_t row) {
    // A kernel value can overflow even though its product with a coefficient would not.
    const bool fits = length[row] < HUGE_VAL && std::fabs(size[i]) < 0x1p100;
    const auto [worst, typical] = sum_error(budget, fits && is_whole ? size[i] : HUGE_VAL, degree * dot_steps + 1);
    const auto [more_worst, more_typical] = sum_error(budget, weight[i], sum_steps);
    return std::pair(worst + more_worst, typical + more_typical);
  });
}

bool sign_is_doubtful(const RawScores& raw, int64_t i) { return !(std::fabs(raw.exact[i]) > raw.worst[i] + 0x1p-126); }

void linear_model(ErrorBudget& budget) {
  const RawScores raw = dot_scores(budget, untransformed(budget));
  allow_model(budget, raw);
  if (score_output(budget) == 0 || raw.exact.dim(1) != 1) return;
  const bool is_agreed = runtimes_agree_on_lone_label(budget.node());
  // A backend may compare the logistic of the score with a half, which hides the sign of a small score.
  allow_labels(budget, [&](int64_t row) {
    return !is_agreed || !(std::fabs(raw.exact[row]) > raw.worst[row] + 8 * budget.unit());
  });
}

void svm_regressor(ErrorBudget& budget) {
  const Variant model = untransformed(budget).set("one_class", int64_t{0});
  RawScores raw = budget.node().flag("n_supports") ? kernel_scores(budget, model) : dot_scores(budget, model);
  if (budget.node().flag("one_class")) {
    for (int64_t i = 0; i < raw.exact.size(); ++i)
      raw.worst[i] = raw.typical[i] = sign_is_doubtful(raw, i) ? HUGE_VAL : 0;
    raw.exact = untransformed(budget).run(budget.node().input(0));
  }
  allow_model(budget, raw);
}

// LIBSVM stops coupling pairwise probabilities within about this much of the solution, and others may stop elsewhere.
constexpr double kCouplingError = 0.01;

void allow_probabilities(ErrorBudget& budget, const RawScores& decisions) {
  if (!budget.node().wants_output(1)) return;
  const double slope = maximum(widen<double>(magnitudes(real_list(budget.node(), {"prob_a"}))).span());
  const int64_t pairs = decisions.exact.dim(1);
  const Array<double> worst(Shape{decisions.exact.dim(0), 1});
  for (int64_t row = 0; row < worst.size(); ++row)
    worst[row] = kCouplingError + slope * sum(decisions.worst.span(row * pairs, pairs));
  budget.allow(1, worst);
}

void svm_classifier(ErrorBudget& budget) {
  const Node& node = budget.node();
  if (!has_support_vectors(node)) return allow_model(budget, dot_scores(budget, untransformed(budget)));
  const std::vector<double> none;
  const RawScores raw = kernel_scores(budget, untransformed(budget).set("prob_a", none).set("prob_b", none));
  const int64_t width = raw.exact.dim(1);
  allow_labels(budget, [&](int64_t row) {
    return std::ranges::any_of(count_up(width), [&](int64_t i) { return sign_is_doubtful(raw, row * width + i); });
  });
  // The labels come from the votes, whatever becomes of the scores.
  const bool has_probabilities = real_list(node, {"prob_a"}).size() > 0;
  const PostTransform transform = post_transform_of(node);
  if (has_probabilities ? transform != PostTransform::kNone : width == 2 && transform == PostTransform::kProbit) {
    budget.allow_anything(1);
  } else if (has_probabilities) {
    allow_probabilities(budget, raw);
  } else {
    allow_scores(budget, raw);
  }
  budget.covers_unspecified();
}

void tree_ensemble(ErrorBudget& budget) {
  const Node& node = budget.node();
  const int output = score_output(budget);
  const Tensor& x = node.input(0);
  const AttributeNames weights = {"leaf_weights", "target_weights", "target_weights_as_tensor", "class_weights",
                                  "class_weights_as_tensor"};
  const AttributeNames bases = {"base_values", "base_values_as_tensor"};
  Variant sizes = untransformed(budget).change(weights, magnitude).change(bases, magnitude);
  const bool numbered = node.spec().op == "TreeEnsemble";
  const bool averages = output == 0 && (numbered ? node.integer("aggregate_function") == 0
                                                 : node.string("aggregate_function") == "AVERAGE");
  const bool sums =
      output == 1 || (numbered ? node.integer("aggregate_function") == 1 : node.string("aggregate_function") == "SUM");
  const Attribute total = numbered ? Attribute(int64_t{1}) : Attribute(std::string("SUM"));
  if (!averages) sizes.set("aggregate_function", total);
  const Array<const double> size = sizes.run(x, output);
  sizes.set("aggregate_function", total).change(bases, [](double) { return 0.0; });
  const Array<const double> votes = sizes.change(weights, [](double) { return 1.0; }).run(x, output);

  // Of two classes, the first may be the complement of the second.
  const bool binary = output == 1 && size.dim(1) == 2;
  const RawScores raw = raw_scores(budget, untransformed(budget), [&](int64_t i, int64_t) {
    const int64_t other = binary ? i | 1 : i;
    // The minimum or maximum of no votes is open.
    if (output == 0 && !averages && !sums && votes[i] == 0) return std::pair(HUGE_VAL, HUGE_VAL);
    return sum_error(budget, std::max(std::fabs(size[i]), size[other]), std::max(votes[i], votes[other]) + 3);
  });
  allow_model(budget, raw);
}

const BoundRules kModels([](BoundRules& rules) {
  rules.add({"ai.onnx.ml.LinearClassifier", "ai.onnx.ml.LinearRegressor"}, linear_model);
  rules.add({"ai.onnx.ml.SVMClassifier"}, svm_classifier);
  rules.add({"ai.onnx.ml.SVMRegressor"}, svm_regressor);
  rules.add({"ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleClassifier", "ai.onnx.ml.TreeEnsembleRegressor"},
            tree_ensemble);
});

}  // namespace
}  // namespace assay
