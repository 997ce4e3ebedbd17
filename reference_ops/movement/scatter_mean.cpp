#include "reference_ops/movement/scatter_mean.h"

#include <cmath>

#include "reference_ops/base/memory.h"
#include "reference_ops/movement/scatter_reduction.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

struct IntegerSum {
  __extension__ __int128 total;

  template <class T>
  explicit IntegerSum(T first) : total(first) {}
  template <class T>
  void add(T term) {
    total += term;
  }
  auto mean(int64_t count) const { return total / count - (total % count < 0 ? 1 : 0); }
};

// The mean of finite values is finite, so a sum that overflows is replaced by that of the values scaled down.
struct RealSum {
  static constexpr double kScale = 0x1p-64;
  double total;
  double scaled;

  explicit RealSum(double first) : total(first), scaled(first * kScale) {}
  void add(double term) {
    total += term;
    scaled += term * kScale;
  }
  double mean(double count) const { return std::isfinite(total) ? total / count : scaled / count / kScale; }
};

}  // namespace

Array<int64_t> update_counts(const Shape& shape, const Runs& runs) {
  Array<int64_t> counts(shape);
  for_each_update(runs, [&](int64_t target, int64_t) { ++counts[target]; });
  return counts;
}

Tensor scatter_mean(const Tensor& data, const Runs& runs, const Tensor& updates) {
  require(is_floating(data.type()) || is_integer(data.type()), "reduction 'mean' is not defined for ", data.type());
  return with_arithmetic(data.type(), [&]<class T>() -> Tensor {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, RealSum, IntegerSum>;
    check_memory(data.size(), sizeof(Sum));
    const Array<const T> held = widen<T>(data), offered = widen<T>(updates);
    std::vector<Sum> sums(held.begin(), held.end());
    for_each_update(runs, [&](int64_t target, int64_t source) { sums[target].add(offered[source]); });
    const Array<int64_t> counts = update_counts(data.shape(), runs);
    Array<T> means(data.type(), data.shape());
    for (int64_t i = 0; i < means.size(); ++i) means[i] = static_cast<T>(sums[i].mean(counts[i] + 1));
    return means;
  });
}

}  // namespace assay
