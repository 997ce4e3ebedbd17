#include "reference_ops/movement/scatter_reduction.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// A few of the runs' parts at a time, which are then widened within the cache.
template <class T, class F>
Tensor fold(const Node& node, const Tensor& data, const Runs& runs, const Tensor& updates, const F& combine) {
  Tensor result = node.allocate(data.type(), data.shape());
  const int64_t data_each = data.size() / runs.parts;
  const int64_t runs_each = runs.count / runs.parts;
  const int64_t updates_each = runs_each * runs.length;
  const int64_t together = std::min(runs.parts, 1 + 1024 / (1 + data_each + updates_each));
  parallel_for(runs.parts, data_each + updates_each, [&](int64_t begin, int64_t end) {
    const Array<T> held(Tensor(kStorageOf<T>, {together * data_each}));
    const Array<T> offered(Tensor(kStorageOf<T>, {together * updates_each}));
    for (int64_t part = begin; part < end; part += together) {
      const int64_t count = std::min(together, end - part);
      const int64_t first_held = part * data_each;
      const int64_t first_offered = part * updates_each;
      read(data, first_held, held.span(0, count * data_each));
      read(updates, first_offered, offered.span(0, count * updates_each));
      for_each_update(runs, part * runs_each, (part + count) * runs_each,
                      [=, out = held.data(), in = offered.data()](int64_t target, int64_t source) {
                        out[target - first_held] = combine(out[target - first_held], in[source - first_offered]);
                      });
      write(held.span(0, count * data_each), result, first_held);
    }
  });
  return result;
}

Tensor fold_extremes(const Node& node, bool largest, const Tensor& data, const Runs& runs, const Tensor& updates) {
  std::atomic<bool> met_nan = false;
  Tensor result = with_arithmetic(data.type(), [&]<class T>() {
    return fold<T>(node, data, runs, updates, [&](T held, T offered) {
      if constexpr (std::is_floating_point_v<T>) {
        if (std::isunordered(held, offered)) {
          met_nan = true;
          return held + offered;
        }
        if (held == offered) return std::signbit(held) == largest ? offered : held;
      }
      return largest ? std::max(held, offered) : std::min(held, offered);
    });
  });
  if (met_nan) node.unspecified("the maximum or minimum of values that include NaN is NaN");
  return result;
}

Tensor fold_complex(bool adds, const Tensor& data, const Runs& runs, const Tensor& updates) {
  const Array<double> result(clone(as_real_pairs(data), ElementType::kFloat64));
  const Array<const double> offered = widen<double>(as_real_pairs(updates));
  for_each_update(runs, [&](int64_t target, int64_t source) {
    const double a = result[2 * target];
    const double b = result[2 * target + 1];
    const double c = offered[2 * source];
    const double d = offered[2 * source + 1];
    result[2 * target] = adds ? a + c : a * c - b * d;
    result[2 * target + 1] = adds ? b + d : a * d + b * c;
  });
  return as_complex(result);
}

Tensor join_strings(const Node& node, const Tensor& data, const Runs& runs, const Tensor& updates) {
  node.unspecified("adding strings concatenates them, in the order of the updates");
  Tensor result = clone(data, data.storage());
  for_each_update(runs, [out = result.mutable_strings(), in = updates.strings()](int64_t target, int64_t source) {
    out[target] += in[source];
  });
  return result;
}

}  // namespace

ScatterReduction reduction_of(const Node& node) {
  return node.choice<ScatterReduction>("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

Runs scatter_targets(const Node& node) {
  const Shape& data = node.input(0).shape();
  return node.has("axis") ? runs_along_axis(data, node.input(1), node.integer("axis"))
                          : runs_at_tuples(data, node.input(1), 0);
}

Tensor scatter_reduced(const Node& node, ScatterReduction reduction, const Tensor& data, const Runs& runs,
                       const Tensor& updates) {
  const bool adds = reduction == ScatterReduction::kAdd;
  const bool compares = !adds && reduction != ScatterReduction::kMul;
  const TypeKind kind = info(data.type()).kind;
  if (kind == TypeKind::kString && adds) return join_strings(node, data, runs, updates);
  if (kind == TypeKind::kComplex && !compares) return fold_complex(adds, data, runs, updates);
  require(is_numeric(data.type()), "reduction '", node.string("reduction"), "' is not defined for ", data.type());
  if (compares) return fold_extremes(node, reduction == ScatterReduction::kMax, data, runs, updates);
  return with_ring(data.type(), [&]<class T>() {
    return adds ? fold<T>(node, data, runs, updates, std::plus())
                : fold<T>(node, data, runs, updates, std::multiplies());
  });
}

}  // namespace assay
