#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/classical_ml/linear.h"
#include "reference_ops/classical_ml/scores.h"
#include "reference_ops/classical_ml/support_vectors.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"

// ONNX names the attributes of these operators and little more. Their meaning is LIBSVM's, with rho added rather than
// subtracted. Without support vectors the model is linear, and the coefficients are its weights.
namespace assay {
namespace {

// Calls `visit(i, j, pair)` for the classes i < j of each pairwise classifier, in the order of its attributes.
template <class F>
void for_each_pair(int64_t classes, const F& visit) {
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) visit(i, j, pair++);
  }
}

// The p that minimises p'Qp and sums to 1, by the coordinate descent of Wu, Lin and Weng (2004). It stops where LIBSVM
// does, well short of convergence, because models are exported to reproduce that library's probabilities.
void couple(const Array<double>& q, std::span<double> p) {
  const int64_t classes = std::ssize(p);
  const auto slope = [&](int64_t i) { return std::inner_product(p.begin(), p.end(), &q[i * classes], 0.0); };
  std::ranges::fill(p, 1.0 / classes);
  std::vector<double> slopes(classes);
  for (int64_t sweep = 0; sweep < std::max<int64_t>(100, classes); ++sweep) {
    for (int64_t i = 0; i < classes; ++i) slopes[i] = slope(i);
    double objective = std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0);
    if (std::ranges::all_of(slopes, [&](double s) { return std::fabs(s - objective) < 0.005 / classes; })) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double own_slope = slope(i);
      const double curvature = q[i * classes + i];
      const double step = (objective - own_slope) / curvature;
      p[i] += step;
      for (double& probability : p) probability /= 1 + step;
      objective = (objective + step * (2 * own_slope + step * curvature)) / ((1 + step) * (1 + step));
    }
  }
}

// One classifier for each pair of classes.
class PairwiseClassifier {
 public:
  PairwiseClassifier(const Node& node, int64_t classes)
      : classes_(classes),
        vectors_(node, node.integers("vectors_per_class"), classes - 1),
        rho_(real_list(node, {"rho"})),
        slopes_(real_list(node, {"prob_a"})),
        offsets_(real_list(node, {"prob_b"})) {
    require(classes > 1, "support vectors need at least two classes");
    require_length("vectors_per_class", std::ssize(node.integers("vectors_per_class")), classes);
    require_length("rho", rho_.size(), classes * (classes - 1) / 2);
    if (has_probabilities()) require_length("prob_a", slopes_.size(), rho_.size());
    require_length("prob_b", offsets_.size(), slopes_.size());
  }

  bool has_probabilities() const { return slopes_.size() > 0; }

  // [N, pairs]; positive in favour of the first class of a pair.
  Array<double> decisions(const Tensor& x) const {
    const Array<double> sums = vectors_.weighted_sums(x);
    Array<double> result(Shape{x.dim(0), rho_.size()});
    for (int64_t n = 0; n < x.dim(0); ++n) {
      const auto sum_of = [&](int64_t group, int64_t row) {
        return sums[(n * classes_ + group) * (classes_ - 1) + row];
      };
      for_each_pair(classes_, [&](int64_t i, int64_t j, int64_t pair) {
        result[n * rho_.size() + pair] = sum_of(i, j - 1) + sum_of(j, i) + rho_[pair];
      });
    }
    return result;
  }

  Tensor votes(const Array<const double>& decisions) const {
    Array<double> result(Shape{decisions.dim(0), classes_});
    for (int64_t n = 0; n < decisions.dim(0); ++n) {
      for_each_pair(classes_, [&](int64_t i, int64_t j, int64_t pair) {
        ++result[n * classes_ + (decisions[n * rho_.size() + pair] > 0 ? i : j)];
      });
    }
    return result;
  }

  Tensor probabilities(const Tensor& decisions) const {
    const auto of_row = [&](int64_t, std::span<const double> decision, std::span<double> p) {
      const Array<double> q(Shape{classes_, classes_});
      for_each_pair(classes_, [&](int64_t i, int64_t j, int64_t pair) {
        const double i_wins = std::clamp(logistic(-(slopes_[pair] * decision[pair] + offsets_[pair])), 1e-7, 1 - 1e-7);
        const double j_wins = 1 - i_wins;
        q[i * classes_ + i] += j_wins * j_wins;
        q[j * classes_ + j] += i_wins * i_wins;
        q[i * classes_ + j] = q[j * classes_ + i] = -i_wins * j_wins;
      });
      couple(q, p);
    };
    return map_lanes<double, double>(Tensor(ElementType::kFloat64, {decisions.dim(0), classes_}), decisions,
                                     Lanes(decisions.shape(), 1), of_row);
  }

 private:
  int64_t classes_;
  SupportVectors vectors_;
  Array<const double> rho_;
  Array<const double> slopes_;
  Array<const double> offsets_;
};

Tensor only_rho(const Node& node) {
  const Tensor rho = required_list(node, {"rho"});
  require(rho.size() > 0, "attribute 'rho' is empty");
  if (rho.size() > 1) node.unspecified("only the first value of 'rho' is used");
  return rho.part(0, {1});
}

void svm_classifier(Node& node) {
  const Tensor x = as_examples(node.input(0));
  const Tensor labels = class_labels(node);
  if (!has_support_vectors(node)) {
    const Tensor scores = linear_scores(x, required_list(node, {"coefficients"}), only_rho(node), labels.size());
    node.output(0, top_labels(node, labels, scores));
    return node.output(1, transformed(node, scores));
  }
  const PairwiseClassifier& classifier = node.prepared([&] { return PairwiseClassifier(node, labels.size()); });
  Tensor scores = classifier.decisions(x);
  node.output(0, top_labels(node, labels, classifier.votes(as_decided(node, scores))));
  if (classifier.has_probabilities()) {
    node.unspecified("pairwise probabilities are coupled by LIBSVM's iteration");
    scores = classifier.probabilities(scores);
  } else if (labels.size() == 2) {
    const ScorePair pair = post_transform_of(node) == PostTransform::kNone ? ScorePair{0} : read_score_pair(node, 0);
    return node.output(1, pair.scores(node, scores));
  }
  node.output(1, transformed(node, scores));
}

Tensor regression_scores(const Node& node, const Tensor& x) {
  const int64_t count = node.integer("n_supports");
  if (count == 0) return linear_scores(x, required_list(node, {"coefficients"}), only_rho(node), 1);
  const SupportVectors& vectors = node.prepared([&] { return SupportVectors(node, {count}, 1); });
  const Shape shape{x.dim(0), 1};
  return map<double, double, double>(Tensor(ElementType::kFloat64, shape), std::plus(),
                                     vectors.weighted_sums(x).reshaped(shape), only_rho(node));
}

void svm_regressor(Node& node) {
  Tensor scores = regression_scores(node, as_examples(node.input(0)));
  if (node.flag("one_class")) {
    const auto side = [](double score) { return score > 0 ? 1.0 : -1.0; };
    scores = map<double, double>(Tensor::like(scores, scores.shape()), side, as_decided(node, scores));
  }
  node.output(transformed(node, scores));
}

bool is_one_class(const Node& node) { return node.flag("one_class"); }

const Family kSvm("support vector machines", [](Registry& registry) {
  registry.add("ai.onnx.ml.SVMClassifier", 1, svm_classifier);
  registry.add("ai.onnx.ml.SVMRegressor", 1, svm_regressor);
  registry.declare({"ai.onnx.ml.SVMClassifier"}, {.step = true});
  registry.declare({"ai.onnx.ml.SVMRegressor"}, {.step = is_one_class});
});

}  // namespace
}  // namespace assay
