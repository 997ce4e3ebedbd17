#include <numeric>

#include "reference_ops/core/registry.h"
#include "reference_ops/reduction/reduced_axes.h"

namespace assay {
namespace {

// Gives each output element as `formula` of its lane.
template <class T, class F>
void reduce(Node& node, const F& formula) {
  const Reduction plan = plan_reduction(node);
  node.output(map_lanes<T, T>(node.allocate(plan.input.type(), plan.shape), plan.input, plan.lanes,
                              [&](int64_t, std::span<const T> lane, std::span<T> out) { out[0] = formula(lane); }));
}

double total(std::span<const double> lane) { return sum(lane); }
uint64_t total(std::span<const uint64_t> lane) { return std::accumulate(lane.begin(), lane.end(), uint64_t{0}); }

void reduce_sum(Node& node) {
  with_ring(node.input(0).type(),
            [&]<class T>() { reduce<T>(node, [](std::span<const T> lane) { return total(lane); }); });
}

const Family kReduce("reduce", [](Registry& registry) { registry.add("ReduceSum", 1, reduce_sum); });

}  // namespace
}  // namespace assay
