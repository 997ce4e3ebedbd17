#include <algorithm>
#include <array>
#include <atomic>

#include "reference_ops/base/memory.h"
#include "reference_ops/bounds/open_order.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/extreme_position.h"
#include "reference_ops/reduction/reduced_axes.h"
#include "reference_ops/reduction/sort_key.h"

namespace assay {
namespace {

void arg_extreme(Node& node, Extreme extreme) {
  const ReductionPlan plan = plan_reduction(node.input(0), {node.integer("axis")}, node.flag("keepdims"));
  require(plan.lanes.length > 0 || plan.lanes.count() == 0, "an empty axis has no maximum or minimum");
  const Tie tie = node.flag("select_last_index") ? Tie::kLast : Tie::kFirst;
  const Array<int64_t> positions(Tensor(ElementType::kInt64, plan.shape));
  if (find_extremes(plan.input, plan.lanes, extreme, tie, positions))
    node.unspecified("the index of a NaN is returned, as if it were the maximum or minimum");
  node.output(positions);
}

constexpr size_t kKeyBlock = 1024;

// A key that at least `k` of `keys` do not exceed, and seldom many more: the kth least of the least of some 2k groups.
uint64_t bound_on_least(std::span<const uint64_t> keys, size_t k) {
  const size_t groups = (2 * k + 7) / 8 * 8;
  if (2 * groups > keys.size()) return ~uint64_t{0};
  alignas(64) std::array<uint64_t, kKeyBlock / 2> least;
  std::copy_n(keys.begin(), groups, least.begin());
  vectorized([keys, groups, &least] {
    for (size_t first = groups, count = groups; first + count <= keys.size(); first += count) {
      for (size_t i = 0; i < count; ++i) least[i] = std::min(least[i], keys[first + i]);
    }
  });
  std::nth_element(least.begin(), least.begin() + (k - 1), least.begin() + groups);
  return least[k - 1];
}

// Writes the positions of the lane's best values, the best first, and says whether the lane has a NaN.
template <class T>
bool select_best(std::span<const T> lane, bool largest, std::span<int64_t> positions) {
  const size_t k = positions.size();
  const size_t room = std::min(lane.size(), 2 * k + 16);
  const uint64_t flip = largest ? ~uint64_t{0} : 0;
  // Key and position: the lesser pair is the better. Whenever they fill their room, all but the best k are dropped.
  std::vector<std::pair<uint64_t, int64_t>> candidates;
  candidates.reserve(room);
  const auto keep_best = [&] {
    std::nth_element(candidates.begin(), candidates.begin() + (k - 1), candidates.end());
    candidates.resize(k);
    return candidates.back().first;
  };
  alignas(64) std::array<uint64_t, kKeyBlock> keys;
  uint64_t bound = 0;  // no greater key can be among the best
  bool has_nan = false;
  for (size_t first = 0; first < lane.size(); first += kKeyBlock) {
    const size_t count = std::min(kKeyBlock, lane.size() - first);
    has_nan |= vectorized([&keys, values = &lane[first], count, flip] {
      const uint64_t mask = flip;
      int64_t nans = 0;
      for (size_t i = 0, end = count; i < end; ++i) {
        keys[i] = sort_key(values[i]) ^ mask;
        if constexpr (std::is_floating_point_v<T>) nans += std::isnan(values[i]) ? 1 : 0;
      }
      return nans > 0;
    });
    if (first == 0) bound = bound_on_least(std::span(keys.data(), count), k);
    const auto next = [&, end = keys.data() + count](uint64_t* from) {
      return std::find_if(from, end, [bound](uint64_t key) { return key <= bound; });
    };
    for (uint64_t* key = next(keys.data()); key != keys.data() + count; key = next(key + 1)) {
      candidates.emplace_back(*key, first + (key - keys.data()));
      // A later equal of the worst that is kept loses to it.
      if (candidates.size() == room) bound = std::max<uint64_t>(keep_best(), 1) - 1;
    }
  }
  std::sort(candidates.begin(), candidates.end());
  for (size_t i = 0; i < k; ++i) positions[i] = candidates[i].second;
  return has_nan;
}

Tensor values_at(const Tensor& x, const Lanes& lanes, const Array<int64_t>& positions) {
  Tensor values = Tensor::like(x, positions.shape());
  if (values.size() == 0) return values;
  const Array<int64_t> offsets(positions.shape());
  const int64_t k = positions.size() / lanes.count();
  for (int64_t outer = 0, at = 0; outer < lanes.outer; ++outer) {
    for (int64_t rank = 0; rank < k; ++rank) {
      for (int64_t i = 0; i < lanes.inner; ++i, ++at) {
        offsets[at] = (outer * lanes.length + positions[at]) * lanes.inner + i;
      }
    }
  }
  gather_runs(x, offsets.span(), 1, values);
  return values;
}

int64_t requested_count(const Node& node) {
  if (node.version() < 10) return node.integer("k");
  const Ints given = node.input_integers(1);
  require(given.size() == 1, "K must hold one value, not ", given.size());
  return given[0];
}

void top_k(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t axis = normalize_axis(node.integer("axis"), x.rank());
  const Lanes lanes(x.shape(), axis);
  const int64_t k = requested_count(node);
  require(k >= 0 && k <= lanes.length, "cannot take the top ", k, " of ", lanes.length, " elements");
  Shape shape = x.shape();
  shape[axis] = k;
  if (x.size() > 0) check_memory(k, 4 * sizeof(int64_t));

  const bool largest = node.integer_or("largest", 1) != 0;
  const bool any_order = node.integer_or("sorted", 1) == 0 && k > 1;
  const int order = any_order ? node.reading(kAnyOrder, "the result is sorted although 'sorted' is 0") : 0;
  std::atomic<bool> met_nan = false;
  const Array<int64_t> positions(with_arithmetic(x.type(), [&]<class T>() {
    const auto select = [&](int64_t number, std::span<const T> lane, std::span<int64_t> out) {
      if (select_best(lane, largest, out)) met_nan = true;
      if (order == 0) return;
      const Ints sorted(out.begin(), out.end());
      std::ranges::transform(open_order(order, k, number), out.begin(), [&](int64_t i) { return sorted[i]; });
    };
    return map_lanes<int64_t, T>(Tensor(ElementType::kInt64, shape), x, lanes, select);
  }));
  node.output(0, values_at(x, lanes, positions));
  node.output(1, Tensor(positions));
  if (met_nan) node.unspecified("NaN ranks above infinity");
}

const Family kRanking("ranking", [](Registry& registry) {
  registry.add("ArgMax", 1, [](Node& node) { arg_extreme(node, Extreme::kGreatest); });
  registry.add("ArgMin", 1, [](Node& node) { arg_extreme(node, Extreme::kLeast); });
  registry.add("TopK", 1, top_k);
  registry.declare({"ArgMax", "ArgMin"}, {.step = true});
  registry.declare({"TopK"}, {.selects = {0}, .step = true, .shapes = {1}});
});

}  // namespace
}  // namespace assay
