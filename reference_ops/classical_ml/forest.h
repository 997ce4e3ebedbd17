#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Decision trees, whichever of ONNX's two encodings they came in.
struct Forest {
  // Both are numbered as TreeEnsemble numbers them.
  enum class Test : uint8_t { kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kEqual, kNotEqual, kMember };
  enum class Aggregate { kAverage, kSum, kMin, kMax };

  // The position of a branch, or the complement (~) of the position of a leaf.
  using Link = int32_t;

  struct Branch {
    double threshold;  // for kMember, the position of its set
    Link next[2];      // if false, if true
    int32_t feature;
    Test test;
    bool true_if_missing;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  // The aggregated votes for each row of `x`, of shape [N, targets].
  Array<double> scores(const Node& node, const Tensor& x, Aggregate aggregate) const;

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<double>> sets;  // each sorted
  std::vector<Vote> votes;
  Ints first_votes;  // of each leaf, and then their end
  int64_t targets = 0;
  int64_t features = 0;  // that an example needs
};

// Both check every index and refuse cycles. Without `targets`, the votes decide how many there are.
// TreeEnsemble's encoding: branches and leaves in separate lists, linked by position.
Forest read_forest(const Node& node, std::optional<int64_t> targets);
// The older one: nodes linked by tree and node id. The attributes of the votes start with `vote_prefix`.
Forest read_forest_by_ids(const Node& node, const std::string& vote_prefix, std::optional<int64_t> targets);

}  // namespace assay
