#include "reference_ops/classical_ml/linear.h"

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/classical_ml/scores.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {

Tensor linear_scores(const Tensor& x, const Tensor& coefficients, const Tensor& intercepts, int64_t targets) {
  const int64_t features = x.dim(1);
  require(coefficients.size() == checked_multiply(targets, features), "attribute 'coefficients' has ",
          coefficients.size(), " values, which does not fit ", targets, " scores of ", features, " features");
  MatrixProduct product{x.dim(0), features, targets, Matrix::row_major(x, 0, features),
                        Matrix::row_major(coefficients, 0, features).transposed()};
  if (intercepts.size() > 0) product.addend = Matrix{&intercepts, 0, 0, intercepts.size() > 1 ? 1 : 0};
  Tensor scores(ElementType::kFloat64, {x.dim(0), targets});
  if (scores.size() > 0) multiply(product, scores, 0, targets);
  return scores;
}

bool runtimes_agree_on_lone_label(const Node& node) {
  const PostTransform transform = post_transform_of(node);
  return node.integers_or("classlabels_ints", {}) == Ints{1} &&
         (transform == PostTransform::kNone || transform == PostTransform::kLogistic);
}

namespace {

struct LinearModel {
  explicit LinearModel(const Node& node)
      : coefficients(required_list(node, {"coefficients"})), intercepts(real_list(node, {"intercepts"})) {}

  Tensor scores(const Tensor& x, int64_t targets) const {
    if (intercepts.size() > 0) require_length("intercepts", intercepts.size(), targets);
    return linear_scores(x, coefficients, intercepts, targets);
  }

  Tensor coefficients;
  Tensor intercepts;
};

// With one label, the score says whether an example belongs to that class.
Tensor lone_label_or_zero(const Node& node, const Tensor& label, const Tensor& scores) {
  if (!runtimes_agree_on_lone_label(node))
    node.unspecified("the model has one class, and an example that is not in it gets the label 0");
  Tensor zero = make_vector({0});
  if (label.type() == ElementType::kString) {
    zero = Tensor(ElementType::kString, {1});
    zero.mutable_strings()[0] = "0";
  }
  // The softmax of one score is 1, whatever its sign.
  const PostTransform transform = post_transform_of(node);
  const bool is_certain = transform == PostTransform::kSoftmax || transform == PostTransform::kSoftmaxZero;
  const Array<const double> decided = as_decided(node, scores);
  Ints belongs(decided.size());
  for (int64_t n = 0; n < decided.size(); ++n) belongs[n] = is_certain || decided[n] > 0 ? 1 : 0;
  return take(concatenate({zero, label}, 0), 0, belongs);
}

void linear_classifier(Node& node) {
  const auto& [model, labels] = node.prepared([&] { return std::pair(LinearModel(node), class_labels(node)); });
  const Tensor x = as_examples(node.input(0));
  const bool one_score = labels.size() == 2 && model.coefficients.size() == x.dim(1) && model.intercepts.size() < 2;
  const Tensor scores = model.scores(x, one_score ? 1 : labels.size());
  node.output(0, labels.size() == 1 ? lone_label_or_zero(node, labels, scores)
                                    : top_labels(node, labels, one_score ? with_complement(scores, 0) : scores));
  node.output(1, one_score ? read_score_pair(node, 0).scores(node, scores) : transformed(node, scores));
}

void linear_regressor(Node& node) {
  const LinearModel& model = node.prepared([&] { return LinearModel(node); });
  const int64_t targets = positive_integer(node, "targets");
  node.output(transformed(node, model.scores(as_examples(node.input(0)), targets)));
}

const Family kLinear("linear models", [](Registry& registry) {
  registry.add("ai.onnx.ml.LinearClassifier", 1, linear_classifier);
  registry.add("ai.onnx.ml.LinearRegressor", 1, linear_regressor);
  registry.declare({"ai.onnx.ml.LinearClassifier"}, {.step = true});
});

}  // namespace
}  // namespace assay
