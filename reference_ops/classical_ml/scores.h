#pragma once

#include "reference_ops/core/node.h"

// What classifiers and regressors do with their raw scores, which are doubles of shape [N, E].
namespace assay {

// Numbered as TreeEnsemble numbers them.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform post_transform_of(const Node& node);

// Applies the node's `post_transform` to each row.
Tensor transformed(const Node& node, const Tensor& scores, ElementType type = ElementType::kFloat32);

double logistic(double x);

// The scores as the model's types hold them, for a decision to rest on.
Array<const double> as_decided(const Node& node, const Tensor& scores);

// Turns the one score s of a binary model into the two scores (total - s, s).
Tensor with_complement(const Tensor& scores, double total);

// What the one score s of a binary model stands for: the scores (total - s, s), transformed or as they are.
struct ScorePair {
  double total;
  bool is_transformed = true;

  Tensor scores(const Node& node, const Tensor& score) const;
};

// Runtimes differ in both respects. `total` is ours.
ScorePair read_score_pair(const Node& node, double total);

// The node's labels: integers or strings, at least one.
Tensor class_labels(const Node& node);

// For each row, the label of the first of its highest scores.
Tensor top_labels(const Node& node, const Tensor& labels, const Tensor& scores);

// What tree ensembles add to their scores; empty if nothing.
Array<const double> base_values(const Node& node);
// Whether they are two that differ, of which a binary model with one score can use only one.
bool has_two_base_values(const Node& node);

}  // namespace assay
