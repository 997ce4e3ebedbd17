#include <cmath>

#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/lanes.h"
#include "reference_ops/reduction/scaled_product.h"
#include "reference_ops/reduction/wrapping.h"

namespace assay {
namespace {

// Carries what each addition rounds away, so that the error does not grow with the length.
class RunningSum {
 public:
  static constexpr double kEmpty = 0;

  void take(double term) {
    const double next = total_ + term;
    const double from_term = next - total_;
    lost_ += (total_ - (next - from_term)) + (term - from_term);
    total_ = next;
  }
  double value() const { return lost_ == 0 || !std::isfinite(lost_) ? total_ : total_ + lost_; }

 private:
  double total_ = -0.0;
  double lost_ = 0;
};

struct RunningProduct : ScaledProduct {
  static constexpr double kEmpty = 1;
  void take(double factor) { multiply(factor); }
};

template <class Operation, uint64_t kIdentity>
struct RunningInteger {
  static constexpr uint64_t kEmpty = kIdentity;
  void take(uint64_t operand) { total = Operation()(total, operand); }
  uint64_t value() const { return total; }
  uint64_t total = kIdentity;
};

template <class Running>
Tensor accumulate(const Node& node, Tensor result, const Lanes& lanes) {
  using T = decltype(Running().value());
  const bool exclusive = node.flag("exclusive");
  const bool reverse = node.flag("reverse");
  const auto scan = [=](int64_t, std::span<const T> x, std::span<T> y) {
    const int64_t step = reverse ? -1 : 1;
    const int64_t lag = exclusive ? step : 0;
    int64_t at = reverse ? std::ssize(x) - 1 : 0;
    y[at] = Running::kEmpty;
    Running running;
    for (int64_t left = std::ssize(x) - (exclusive ? 1 : 0); left > 0; --left, at += step) {
      running.take(x[at]);
      y[at + lag] = running.value();
    }
  };
  return map_lanes<T, T>(std::move(result), node.input(0), lanes, scan);
}

template <class Real, class Integer>
void cumulative(Node& node) {
  const Tensor& x = node.input(0);
  const Lanes lanes(x.shape(), normalize_axis(node.input_integer(1), x.rank()));
  if (is_floating(x.type())) return node.output(accumulate<Real>(node, node.allocate(x.type(), x.shape()), lanes));
  const Tensor exact = accumulate<Integer>(node, Tensor(x.type(), x.shape()), lanes);
  note_if_wrapped(node, exact, accumulate<Real>(node, Tensor(ElementType::kFloat64, x.shape()), lanes));
  node.output(exact);
}

const Family kCumulative("cumulative", [](Registry& registry) {
  registry.add("CumSum", 11, cumulative<RunningSum, RunningInteger<std::plus<>, 0>>);
  registry.add("CumProd", 26, cumulative<RunningProduct, RunningInteger<std::multiplies<>, 1>>);
});

}  // namespace
}  // namespace assay
