#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/forest.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using Link = Forest::Link;

// One of several parallel lists.
Ints column(const Node& node, std::string_view name, int64_t length) {
  Ints values = node.integers_or(name, {});
  require_length(name, std::ssize(values), length);
  return values;
}

// What both encodings say of a node in the same way.
class Splits {
 public:
  Splits(const Node& node, AttributeNames thresholds, int64_t count)
      : thresholds_(real_list(node, thresholds)),
        features_(column(node, "nodes_featureids", count)),
        true_if_missing_(node.integers_or("nodes_missing_value_tracks_true", {})) {
    require_length(*thresholds.begin(), thresholds_.size(), count);
    if (true_if_missing_.empty()) true_if_missing_.resize(count);
    require_length("nodes_missing_value_tracks_true", std::ssize(true_if_missing_), count);
  }

  Forest::Branch branch(int64_t i, Forest::Test test, Link if_false, Link if_true) const {
    require(features_[i] >= 0 && features_[i] <= std::numeric_limits<int32_t>::max(), "there is no feature ",
            features_[i]);
    return {thresholds_[i], {if_false, if_true}, static_cast<int32_t>(features_[i]), test, true_if_missing_[i] != 0};
  }

 private:
  Array<const double> thresholds_;
  Ints features_;
  Ints true_if_missing_;
};

// Takes away branches that nothing leads to; what remains holds a cycle.
void refuse_cycles(const std::vector<Forest::Branch>& branches) {
  Ints parents(branches.size());
  for (const Forest::Branch& branch : branches) {
    for (const Link next : branch.next) {
      if (next >= 0) ++parents[next];
    }
  }
  Ints taken;
  for (int64_t i = 0; i < std::ssize(branches); ++i) {
    if (parents[i] == 0) taken.push_back(i);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    for (const Link next : branches[taken[i]].next) {
      if (next >= 0 && --parents[next] == 0) taken.push_back(next);
    }
  }
  require(taken.size() == branches.size(), "the branches of a tree form a cycle");
}

Forest checked(Forest forest, std::optional<int64_t> targets) {
  refuse_cycles(forest.branches);
  for (const Forest::Branch& branch : forest.branches)
    forest.features = std::max(forest.features, int64_t{branch.feature} + 1);
  for (const Forest::Vote& vote : forest.votes) {
    require(vote.target >= 0 && (!targets || vote.target < *targets), "a leaf votes for class or target ", vote.target,
            ", which does not exist");
    forest.targets = std::max(forest.targets, checked_add(vote.target, 1));
  }
  forest.targets = targets.value_or(forest.targets);
  require(forest.targets > 0, "the number of targets is ", forest.targets, ", but must be positive");
  return forest;
}

// Each ends at a NaN, which the last may omit.
std::vector<std::vector<double>> read_sets(const Node& node) {
  std::vector<std::vector<double>> sets;
  bool open = false;
  for (const double member : real_list(node, {"membership_values"})) {
    if (!open) sets.emplace_back();
    open = !std::isnan(member);
    if (open) sets.back().push_back(member);
  }
  for (std::vector<double>& set : sets) std::ranges::sort(set);
  return sets;
}

Forest::Test test_named(const std::string& mode) {
  static constexpr std::string_view kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, mode);
  require(found != std::end(kNames), "attribute 'nodes_modes' has the unknown mode '", mode, "'");
  return static_cast<Forest::Test>(found - kNames);
}

// The position of a node in the lists, by the ids of its tree and of itself.
class NodeIds {
 public:
  NodeIds(const Ints& trees, const Ints& ids) {
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      const bool is_new = positions_.emplace(std::pair(trees[i], ids[i]), i).second;
      require(is_new, "tree ", trees[i], " has two nodes with id ", ids[i]);
    }
  }

  int64_t position(int64_t tree, int64_t id) const {
    const auto found = positions_.find({tree, id});
    require(found != positions_.end(), "tree ", tree, " has no node ", id);
    return found->second;
  }

 private:
  std::map<std::pair<int64_t, int64_t>, int64_t> positions_;
};

// Every node is given a leaf's place. Votes at a branch, which some exporters write, are thus never reached.
void read_votes(const Node& node, const std::string& prefix, const NodeIds& ids, int64_t node_count, Forest& forest) {
  const Array<const double> weights = real_list(node, {prefix + "weights", prefix + "weights_as_tensor"});
  const Ints trees = column(node, prefix + "treeids", weights.size());
  const Ints targets = column(node, prefix + "ids", weights.size());
  Ints leaves = column(node, prefix + "nodeids", weights.size());
  forest.first_votes.resize(node_count + 1);
  for (int64_t i = 0; i < weights.size(); ++i) {
    leaves[i] = ids.position(trees[i], leaves[i]);
    ++forest.first_votes[leaves[i]];
  }
  std::partial_sum(forest.first_votes.begin(), forest.first_votes.end(), forest.first_votes.begin());
  forest.votes.resize(weights.size());
  for (int64_t i = weights.size(); i-- > 0;) forest.votes[--forest.first_votes[leaves[i]]] = {targets[i], weights[i]};
}

}  // namespace

Forest read_forest(const Node& node, std::optional<int64_t> targets) {
  const Ints modes = to_integers(node.tensor("nodes_modes"));
  const int64_t count = std::ssize(modes);
  const Splits splits(node, {"nodes_splits"}, count);
  const Array<const double> weights = real_list(node, {"leaf_weights"});
  const auto link = [&](int64_t position, bool leaf) {
    require(position >= 0 && position < (leaf ? weights.size() : count), "there is no ", leaf ? "leaf " : "node ",
            position);
    return static_cast<Link>(leaf ? ~position : position);
  };

  Forest forest;
  forest.sets = read_sets(node);
  const Ints false_ids = column(node, "nodes_falsenodeids", count);
  const Ints false_leaves = column(node, "nodes_falseleafs", count);
  const Ints true_ids = column(node, "nodes_truenodeids", count);
  const Ints true_leaves = column(node, "nodes_trueleafs", count);
  int64_t sets = 0;
  for (int64_t i = 0; i < count; ++i) {
    require(modes[i] >= 0 && modes[i] <= 6, "attribute 'nodes_modes' has the unknown mode ", modes[i]);
    const auto test = static_cast<Forest::Test>(modes[i]);
    forest.branches.push_back(
        splits.branch(i, test, link(false_ids[i], false_leaves[i] != 0), link(true_ids[i], true_leaves[i] != 0)));
    if (test == Forest::Test::kMember) forest.branches.back().threshold = static_cast<double>(sets++);
  }
  require(sets == std::ssize(forest.sets), "attribute 'membership_values' has ", forest.sets.size(), " sets, but ",
          sets, " nodes test membership");
  for (const int64_t root : node.integers("tree_roots")) forest.roots.push_back(link(root, false));
  const Ints leaf_targets = column(node, "leaf_targetids", weights.size());
  for (int64_t i = 0; i < weights.size(); ++i) forest.votes.push_back({leaf_targets[i], weights[i]});
  forest.first_votes = count_up(weights.size() + 1);
  return checked(std::move(forest), targets);
}

Forest read_forest_by_ids(const Node& node, const std::string& vote_prefix, std::optional<int64_t> targets) {
  const std::vector<std::string>& modes = node.strings("nodes_modes");
  const int64_t count = std::ssize(modes);
  const Splits splits(node, {"nodes_values", "nodes_values_as_tensor"}, count);
  const Ints trees = column(node, "nodes_treeids", count);
  const Ints false_ids = column(node, "nodes_falsenodeids", count);
  const Ints true_ids = column(node, "nodes_truenodeids", count);
  const NodeIds ids(trees, column(node, "nodes_nodeids", count));
  std::vector<Link> links(count);
  for (Link i = 0, branches = 0; i < count; ++i) links[i] = modes[i] == "LEAF" ? ~i : branches++;

  Forest forest;
  std::vector<bool> is_child(count);
  const auto child = [&](int64_t tree, int64_t id) {
    const int64_t position = ids.position(tree, id);
    is_child[position] = true;
    return links[position];
  };
  for (int64_t i = 0; i < count; ++i) {
    if (links[i] < 0) continue;
    forest.branches.push_back(
        splits.branch(i, test_named(modes[i]), child(trees[i], false_ids[i]), child(trees[i], true_ids[i])));
  }
  // A tree's root is the first of its nodes that is no branch's child.
  std::map<int64_t, Link> roots;
  for (int64_t i = 0; i < count; ++i) {
    if (!is_child[i] && roots.emplace(trees[i], links[i]).second) forest.roots.push_back(links[i]);
  }
  read_votes(node, vote_prefix, ids, count, forest);
  return checked(std::move(forest), targets);
}

}  // namespace assay
