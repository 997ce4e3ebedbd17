#include <algorithm>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/classical_ml/forest.h"
#include "reference_ops/classical_ml/scores.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

std::optional<int64_t> declared_targets(const Node& node) {
  return node.has("n_targets") ? std::optional(node.integer("n_targets")) : std::nullopt;
}

void add_base_values(const Node& node, const Array<double>& scores) {
  const Array<const double> base = base_values(node);
  if (base.size() == 0) return;
  const int64_t width = scores.dim(1);
  if (base.size() != 1) require_length("base_values", base.size(), width);
  if (base.size() < width && width > 2) node.deviation("the single base value is added to every score");
  for (int64_t i = 0; i < scores.size(); ++i) scores[i] += base[i % base.size()];
}

void tree_ensemble(Node& node) {
  const Forest& forest = node.prepared([&] { return read_forest(node, declared_targets(node)); });
  const int64_t aggregate = integer_between(node, "aggregate_function", 0, 3);
  const Tensor x = as_examples(node.input(0));
  require(is_floating(x.type()), "the input is ", x.type(),
          ", but must have a floating-point type, because the scores get the same type");
  node.output(transformed(node, forest.scores(node, x, static_cast<Forest::Aggregate>(aggregate)), x.type()));
}

void tree_ensemble_regressor(Node& node) {
  const Forest& forest = node.prepared([&] { return read_forest_by_ids(node, "target_", declared_targets(node)); });
  const auto aggregate = node.choice<Forest::Aggregate>("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"});
  const Array<double> scores = forest.scores(node, as_examples(node.input(0)), aggregate);
  add_base_values(node, scores);
  node.output(transformed(node, scores));
}

struct Classifier {
  explicit Classifier(const Node& node)
      : labels(class_labels(node)),
        forest(read_forest_by_ids(node, "class_", labels.size())),
        has_one_score(labels.size() == 2 && !forest.votes.empty() &&
                      std::ranges::all_of(forest.votes, [](const Forest::Vote& vote) { return vote.target == 0; })),
        has_negative_votes(
            std::ranges::any_of(forest.votes, [](const Forest::Vote& vote) { return vote.weight < 0; })) {}

  Tensor labels;
  Forest forest;
  // Exporters write a binary model as votes for class 0 alone, which stand for the score of class 1.
  bool has_one_score;
  bool has_negative_votes;
};

// The score is a probability, whose complement is 1 - s, or a margin, whose complement is -s.
ScorePair score_pair_of(const Node& node, const Classifier& classifier) {
  const PostTransform transform = post_transform_of(node);
  const bool negative = classifier.has_negative_votes;
  const bool is_probability = transform == PostTransform::kProbit || (transform == PostTransform::kNone && !negative);
  const double total = is_probability ? 1 : 0;
  // As exporters write forests and boosted trees.
  const bool is_usual = transform == (negative ? PostTransform::kLogistic : PostTransform::kNone);
  return is_usual ? ScorePair{total} : read_score_pair(node, total);
}

void tree_ensemble_classifier(Node& node) {
  const Classifier& classifier = node.prepared([&] { return Classifier(node); });
  const Array<double> sums = classifier.forest.scores(node, as_examples(node.input(0)), Forest::Aggregate::kSum);
  add_base_values(node, sums);
  if (!classifier.has_one_score) {
    node.output(0, top_labels(node, classifier.labels, sums));
    return node.output(1, transformed(node, sums));
  }
  if (has_two_base_values(node))
    node.unspecified("a binary classifier's single score uses the first of the two base values");
  const ScorePair pair = score_pair_of(node, classifier);
  const Tensor score = slice_axis(sums, 1, 0, 1);
  const Tensor deciding = with_complement(as_decided(node, score).declared_as(score.type()), pair.total);
  node.output(0, top_labels(node, classifier.labels, deciding));
  node.output(1, pair.scores(node, score));
}

const Family kTrees("tree ensembles", [](Registry& registry) {
  registry.add("ai.onnx.ml.TreeEnsemble", 5, tree_ensemble);
  registry.add("ai.onnx.ml.TreeEnsembleClassifier", 1, tree_ensemble_classifier);
  registry.add("ai.onnx.ml.TreeEnsembleRegressor", 1, tree_ensemble_regressor);
  registry.declare({"ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleClassifier", "ai.onnx.ml.TreeEnsembleRegressor"},
                   {.step = true});
});

}  // namespace
}  // namespace assay
