#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/lists.h"

namespace assay {
namespace {

// Sets the input to [N, F], and gives F.
int64_t fill_examples(Draft& draft, bool whole = false) {
  const int64_t rows = draft.is(Flavour::kEmpty) ? 0 : draft.is(Flavour::kSpecial) ? 12 : 2 * draft.size() - 1;
  const Shape shape{rows, draft.size()};
  draft.fill(0, shape, -2, 2);
  if (whole && !draft.is(Flavour::kSpecial))
    draft.input(0, converted(draft.ordinary(ElementType::kInt64, shape, -2, 2), draft.type(0)));
  return shape[1];
}

int64_t pick_transform(Draft& draft) {
  static constexpr const char* kNames[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  if (!draft.vary()) return 0;
  const int64_t number = draft.between(1, 4);
  draft.set("post_transform", draft.op() == "TreeEnsemble" ? Attribute(number) : std::string(kNames[number]));
  return number;
}

int64_t set_labels(Draft& draft, const std::string& integers) {
  const int64_t classes = draft.pick({3, 2, 4});
  const ElementType type = draft.vary() ? ElementType::kString : ElementType::kInt64;
  set_list(draft, "classlabels_", distinct_values(draft, type, classes), integers);
  return classes;
}

void linear(Draft& draft) {
  const int64_t features = fill_examples(draft);
  const bool classifies = draft.op() == "LinearClassifier";
  const int64_t scores = classifies ? set_labels(draft, "ints") : draft.pick({1, 2, 3});
  if (scores > 1) draft.set("targets", scores);
  draft.set("coefficients", random_reals(draft, scores * features, -1, 1));
  if (classifies || !draft.vary()) draft.set("intercepts", random_reals(draft, scores));
  if (draft.vary()) draft.set("multi_class", 1);
  pick_transform(draft);
}

void set_support_vectors(Draft& draft, int64_t count, int64_t features) {
  draft.set("support_vectors", random_reals(draft, count * features));
  draft.set("kernel_type", draft.pick({"RBF", "LINEAR", "POLY", "SIGMOID"}));
  const double degree = draft.pick({3.0, 2.0});
  draft.set("kernel_params", std::vector{0.5 / features, 0.25, degree});
}

void svm(Draft& draft) {
  const int64_t features = fill_examples(draft);
  const bool classifies = draft.op() == "SVMClassifier";
  const int64_t classes = classifies ? set_labels(draft, "ints") : 2;
  pick_transform(draft);
  if (draft.vary()) draft.set("one_class", 1);
  if (draft.vary() && draft.vary()) {
    draft.set("coefficients", random_reals(draft, (classifies ? classes : 1) * features));
    draft.set("kernel_params", std::vector<double>(3));
    return draft.set("rho", random_reals(draft, 1));
  }
  Ints counts(classes);
  for (int64_t& count : counts) count = draft.size();
  const int64_t total = std::reduce(counts.begin(), counts.end());
  const int64_t pairs = classes * (classes - 1) / 2;
  set_support_vectors(draft, total, features);
  draft.set("vectors_per_class", counts);
  draft.set("n_supports", total);
  draft.set("coefficients", random_reals(draft, total * (classes - 1), -1, 1));
  draft.set("rho", random_reals(draft, pairs, -1, 1));
  if (!draft.vary() || !draft.vary()) return;
  draft.set("prob_a", random_reals(draft, pairs, -2, -0.5));
  draft.set("prob_b", random_reals(draft, pairs));
}

// Parallel lists, filled a row at a time.
struct Columns {
  void add(const std::string& prefix, std::initializer_list<std::pair<std::string, int64_t>> row) {
    for (const auto& [name, value] : row) lists[prefix + name].push_back(value);
  }
  void set(Draft& draft) const {
    for (const auto& [name, list] : lists) draft.set(name, list);
  }

  std::map<std::string, Ints> lists;
};

// The trees are heaps: branch b leads to nodes 2b + 1 and 2b + 2, and the nodes after the branches are leaves.
struct Trees {
  explicit Trees(Draft& draft) : features(fill_examples(draft, true)), count(draft.size()), branches(draft.size()) {}

  // Adds what both encodings have for a node, and gives its mode.
  int64_t add_split(Draft& draft, int64_t modes) {
    const int64_t feature = draft.between(0, features - 1);
    const int64_t tracks_true = draft.between(0, 1);
    columns.add("nodes_", {{"featureids", feature}});
    if (!draft.is(Flavour::kPlain)) columns.add("nodes_", {{"missing_value_tracks_true", tracks_true}});
    thresholds.push_back(static_cast<double>(draft.between(-2, 2)) / 2);
    return draft.is(Flavour::kPlain) ? 0 : draft.between(0, modes - 1);
  }

  // Under PROBIT the scores must be probabilities.
  std::vector<double> weights(Draft& draft, int64_t votes, bool probabilities) const {
    return probabilities ? random_reals(draft, votes, 0.05 / count, 0.9 / count) : random_reals(draft, votes);
  }

  int64_t features;
  int64_t count;
  int64_t branches;
  Columns columns;
  std::vector<double> thresholds;
};

constexpr int64_t kProbit = 4;

Tensor vector_of(ElementType type, const std::vector<double>& values) {
  return make_tensor(type, {std::ssize(values)}, values);
}

void tree_ensemble(Draft& draft) {
  constexpr int64_t kMember = 6;
  Trees trees(draft);
  const int64_t targets = draft.pick({1, 2, 3});
  const int64_t leaves = trees.branches + 1;
  Ints modes;
  std::vector<double> members;
  for (int64_t tree = 0; tree < trees.count; ++tree) {
    trees.columns.add("tree_", {{"roots", tree * trees.branches}});
    for (int64_t branch = 0; branch < trees.branches; ++branch) {
      modes.push_back(trees.add_split(draft, kMember + 1));
      if (modes.back() == kMember) members.insert(members.end(), {2, 2 * trees.thresholds.back() - 1, std::nan("")});
      for (const auto& [side, child] : {std::pair("nodes_true", 2 * branch + 1), {"nodes_false", 2 * branch + 2}}) {
        const bool leaf = child >= trees.branches;
        trees.columns.add(side,
                          {{"leafs", leaf ? 1 : 0},
                           {"nodeids", leaf ? tree * leaves + child - trees.branches : tree * trees.branches + child}});
      }
    }
    for (int64_t leaf = 0; leaf < leaves; ++leaf) trees.columns.add("leaf_", {{"targetids", tree % targets}});
  }
  const ElementType type = draft.type(0);
  const bool probabilities = pick_transform(draft) == kProbit;
  trees.columns.set(draft);
  draft.set("n_targets", std::min(targets, trees.count));
  draft.set("nodes_modes", converted(make_vector(modes), ElementType::kUint8));
  draft.set("nodes_splits", vector_of(type, trees.thresholds));
  draft.set("leaf_weights", vector_of(type, trees.weights(draft, trees.count * leaves, probabilities)));
  if (!members.empty()) draft.set("membership_values", vector_of(type, members));
  if (draft.vary()) draft.set("nodes_hitrates", draft.ordinary(ElementType::kFloat32, {std::ssize(modes)}, 0, 1));
  if (draft.vary()) draft.set("aggregate_function", draft.between(0, 3));
}

void tree_ensemble_by_ids(Draft& draft) {
  static constexpr const char* kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                           "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  Trees trees(draft);
  const bool classifies = draft.op() == "TreeEnsembleClassifier";
  const std::string prefix = classifies ? "class_" : "target_";
  int64_t scores = classifies ? set_labels(draft, "int64s") : draft.pick({1, 2, 3});
  draft.set("n_targets", scores);
  if (classifies && scores == 2 && draft.vary()) scores = 1;
  std::vector<std::string> modes;
  for (int64_t tree = 0; tree < trees.count; ++tree) {
    for (int64_t id = 0; id <= 2 * trees.branches; ++id) {
      const bool leaf = id >= trees.branches;
      const int64_t mode = trees.add_split(draft, std::ssize(kModes));
      modes.emplace_back(leaf ? "LEAF" : kModes[mode]);
      trees.columns.add("nodes_", {{"treeids", tree},
                                   {"nodeids", id},
                                   {"truenodeids", leaf ? 0 : 2 * id + 1},
                                   {"falsenodeids", leaf ? 0 : 2 * id + 2}});
      for (int64_t score = 0; leaf && score < scores; ++score)
        trees.columns.add(prefix, {{"treeids", tree}, {"nodeids", id}, {"ids", score}});
    }
  }
  const bool in_double = draft.version() >= 3 && draft.type(0) == ElementType::kFloat64 && draft.vary();
  const auto set_reals = [&](const std::string& name, const std::vector<double>& values) {
    in_double ? draft.set(name + "_as_tensor", vector_of(ElementType::kFloat64, values)) : draft.set(name, values);
  };
  const bool probabilities = pick_transform(draft) == kProbit || (classifies && draft.vary());
  trees.columns.set(draft);
  draft.set("nodes_modes", modes);
  set_reals("nodes_values", trees.thresholds);
  set_reals(prefix + "weights", trees.weights(draft, trees.count * (trees.branches + 1) * scores, probabilities));
  if (!probabilities && draft.vary()) set_reals("base_values", random_reals(draft, scores));
  if (draft.vary()) set_reals("nodes_hitrates", random_reals(draft, std::ssize(modes), 0, 1));
  if (draft.vary()) draft.set("aggregate_function", draft.pick({"SUM", "AVERAGE", "MIN", "MAX"}));
}

const Recipes kClassicalModels([](Recipes& recipes) {
  recipes.add({"ai.onnx.ml.LinearClassifier", "ai.onnx.ml.LinearRegressor"}, linear);
  recipes.add({"ai.onnx.ml.SVMClassifier", "ai.onnx.ml.SVMRegressor"}, svm);
  recipes.add({"ai.onnx.ml.TreeEnsemble"}, tree_ensemble);
  recipes.add({"ai.onnx.ml.TreeEnsembleClassifier", "ai.onnx.ml.TreeEnsembleRegressor"}, tree_ensemble_by_ids);
});

}  // namespace
}  // namespace assay
