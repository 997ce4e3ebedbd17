#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference_ops/core/registry.h"
#include "reference_ops/pooling/planes.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/windows/window_fold.h"

namespace assay {
namespace {

class LpNorm {
 public:
  explicit LpNorm(const Node& node) : p_(node.version() == 1 ? node.real("p") : node.integer("p")) {
    require(p_ > 0 && std::isfinite(p_), "attribute 'p' is ", p_, ", but must be positive");
    if (!is_floating(node.input(0).type())) unsupported("cannot pool elements of type ", node.input(0).type());
  }

  // |x|^p of each value.
  Array<double> powers(std::span<const double> values) const {
    const Array<double> out(Tensor(ElementType::kFloat64, {std::ssize(values)}));
    for (size_t i = 0; i < values.size(); ++i) out[i] = std::fabs(values[i]);
    if (p_ == 2) {
      for (double& value : out) value *= value;
    } else if (p_ != 1) {
      raise(out.span(), p_);
    }
    return out;
  }

  // Whether a sum of powers has lost nothing to overflow or underflow.
  static bool is_safe(double total) { return total > 0x1p-900 && total < 0x1p1000; }

  // Turns sums of powers into norms.
  void take_roots(std::span<double> totals) const {
    if (p_ == 1) return;
    if (p_ == 2) {
      for (double& total : totals) total = std::sqrt(total);
      return;
    }
    raise(totals, 1 / p_);
    // The rounding of 1 / p is magnified by the logarithm of the root, and taken back here.
    const double lost = std::fma(-p_, 1 / p_, 1) * std::numbers::ln2;
    for (double& root : totals) {
      if (std::isnormal(root)) root += root * (lost * std::ilogb(root));
    }
  }

  // Slower, but right for values of any size.
  double of_scaled(std::vector<double> values) const {
    for (double& value : values) value = std::fabs(value);
    const double largest = values.empty() ? 0 : maximum(values);
    if (largest == 0 || !std::isfinite(largest)) return largest;
    for (double& value : values) value /= largest;
    double total = sum(powers(values).span());
    take_roots({&total, 1});
    return largest * total;
  }

 private:
  static void raise(std::span<double> values, double exponent) {
    double exponents[kMapBlock];
    std::fill_n(exponents, std::min<int64_t>(kMapBlock, std::ssize(values)), exponent);
    for (int64_t i = 0; i < std::ssize(values); i += kMapBlock) {
      math::pow(&values[i], exponents, &values[i], std::min<int64_t>(kMapBlock, std::ssize(values) - i));
    }
  }

  double p_;
};

void lp_pool(Node& node) {
  const Tensor& x = node.input(0);
  const LpNorm norm(node);
  const Window window = read_pool_window(node, x);
  const Tensor result = node.allocate(x.type(), pooled_shape(x, window));
  if (result.size() == 0) return node.output(result);

  const WindowFold windows(window);
  const auto pool = [&](int64_t, std::span<const double> plane, std::span<double> out) {
    windows.sum(norm.powers(plane).span(), out);
    Ints unsafe;
    for (int64_t p = 0; p < std::ssize(out); ++p) {
      if (!LpNorm::is_safe(out[p])) unsafe.push_back(p);
    }
    norm.take_roots(out);
    Ints cells;
    for (const int64_t p : unsafe) {
      windows.cells(p, cells);
      std::vector<double> values;
      for (const int64_t cell : cells) {
        if (plane[cell] != 0) values.push_back(plane[cell]);
      }
      out[p] = norm.of_scaled(std::move(values));
    }
  };
  node.output(map_lanes<double, double>(result, x, planes_of(x), pool));
}

void global_lp_pool(Node& node) {
  const Tensor& x = node.input(0);
  const LpNorm norm(node);
  const Tensor result = node.allocate(x.type(), globally_pooled_shape(x));
  const auto pool = [&](int64_t, std::span<const double> plane, std::span<double> out) {
    out[0] = sum(norm.powers(plane).span());
    if (LpNorm::is_safe(out[0])) return norm.take_roots(out);
    out[0] = norm.of_scaled({plane.begin(), plane.end()});
  };
  node.output(map_lanes<double, double>(result, x, planes_of(x), pool));
}

const Family kLpPool("pooling", [](Registry& registry) {
  registry.add("LpPool", 1, lp_pool);
  registry.add("GlobalLpPool", 1, global_lp_pool);
});

}  // namespace
}  // namespace assay
