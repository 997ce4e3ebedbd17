#include "reference_ops/classical_ml/forest.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Examples that go down a tree together, so that the tree stays in the cache and their steps overlap.
constexpr int64_t kBatch = 128;

bool passes(const Forest& forest, const Forest::Branch& branch, double x) {
  if (std::isnan(x)) [[unlikely]] {
    return branch.true_if_missing;
  }
  if (branch.test == Forest::Test::kMember) [[unlikely]] {
    return std::ranges::binary_search(forest.sets[static_cast<size_t>(branch.threshold)], x);
  }
  // A table, because a jump here could not be predicted. Bits from the right: unordered, less, greater, equal.
  static constexpr uint8_t kPassingOrders[] = {0b1010, 0b0010, 0b1100, 0b0100, 0b1000, 0b0111};
  const int order = (x <= branch.threshold ? 1 : 0) + (x >= branch.threshold ? 2 : 0);
  return (kPassingOrders[static_cast<int>(branch.test)] >> order & 1) != 0;
}

// The leaf that each example reaches.
std::array<Forest::Link, kBatch> descend(const Forest& forest, Forest::Link root, const double* examples, int64_t count,
                                         int64_t width) {
  std::array<Forest::Link, kBatch> places;
  std::array<int32_t, kBatch> moving;
  for (int32_t i = 0; i < count; ++i) {
    places[i] = root;
    moving[i] = i;
  }
  for (int64_t left = root >= 0 ? count : 0; left > 0;) {
    for (const int32_t i : std::span(moving.data(), std::exchange(left, 0))) {
      const Forest::Branch& branch = forest.branches[places[i]];
      places[i] = branch.next[passes(forest, branch, examples[i * width + branch.feature]) ? 1 : 0];
      moving[left] = i;
      left += places[i] >= 0 ? 1 : 0;
    }
  }
  return places;
}

// Calls `count(position, weight)` on each vote, tree by tree, with its position in the examples' scores.
template <class F>
void for_each_vote(const Forest& forest, const Array<const double>& examples, const F& count) {
  const int64_t rows = examples.dim(0);
  for (const Forest::Link root : forest.roots) {
    const auto leaves = descend(forest, root, examples.data(), rows, examples.dim(1));
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t v = forest.first_votes[~leaves[row]]; v < forest.first_votes[~leaves[row] + 1]; ++v)
        count(row * forest.targets + forest.votes[v].target, forest.votes[v].weight);
    }
  }
}

}  // namespace

Array<double> Forest::scores(const Node& node, const Tensor& x, Aggregate aggregate) const {
  const int64_t width = x.dim(1);
  require(width >= features, "the input has ", width, " features, but the trees test feature ", features - 1);
  const Tensor values = comparable(x);
  Array<double> result(Shape{x.dim(0), targets});
  std::atomic<bool> met_no_vote = false;
  const auto score_batch = [&](int64_t first, int64_t rows) {
    const Array<const double> examples = widen<double>(values.part(first * width, {rows, width}));
    const std::span<double> out = result.span(first * targets, rows * targets);
    if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
      for_each_vote(*this, examples, [&](int64_t i, double weight) { out[i] += weight; });
      if (aggregate == Aggregate::kSum || roots.empty()) return;
      for (double& score : out) score /= std::ssize(roots);
      return;
    }
    std::vector<bool> voted(out.size());
    for_each_vote(*this, examples, [&](int64_t i, double weight) {
      const bool better = aggregate == Aggregate::kMin ? weight < out[i] : weight > out[i];
      if (!voted[i] || better || std::isnan(weight)) out[i] = weight;
      voted[i] = true;
    });
    if (std::ranges::count(voted, false) > 0) met_no_vote = true;
  };
  parallel_for(x.dim(0), 16 * std::ssize(roots) + width, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kBatch) score_batch(first, std::min(kBatch, end - first));
  });
  if (met_no_vote) node.unspecified("with MIN or MAX, a target that no tree votes for gets the score 0");
  return result;
}

}  // namespace assay
