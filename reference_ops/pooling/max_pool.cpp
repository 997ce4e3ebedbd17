#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/bounds/open_order.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/pooling/planes.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/windows/window_fold.h"

namespace assay {
namespace {

constexpr std::string_view kNanWins = "the maximum of a window that holds NaN is NaN";
constexpr std::string_view kOfNothing = "the maximum of an empty window is the lowest value of the type";

// Maxima are found in double, which must hold every value.
double lowest_value(ElementType type) {
  if (is_floating(type)) return -INFINITY;
  if (!is_numeric(type) || info(type).bits > 32) unsupported("cannot pool elements of type ", type);
  return lowest_integer(type);
}

// Where in `x` each window has its maximum. Of equal ones, the first in `tie_order` is taken.
Tensor indices_of_maxima(const Node& node, const Tensor& x, const Window& window, const WindowFold& windows,
                         int tie_order = 0) {
  const PlaneIndices numbering(node, window);
  std::atomic<bool> met_tie = false;
  const auto locate = [&](int64_t lane, std::span<const double> plane, std::span<int64_t> out) {
    const Array<double> maxima(Shape{std::ssize(out)});
    windows.maximum(plane, maxima.span());
    Ints cells;
    int64_t ties = 0;
    for (int64_t p = 0; p < std::ssize(out); ++p) {
      windows.cells(p, cells);
      int64_t found = 0;
      for (const int64_t cell : cells) {
        cells[found] = cell;
        found += (plane[cell] == maxima[p]) | std::isnan(plane[cell]);
      }
      ties += found > 1;
      const int64_t taken = found > 1 && tie_order != 0 ? open_order(tie_order, found, lane * out.size() + p)[0] : 0;
      out[p] = found == 0 ? -1 : numbering.index(lane, cells[taken]);
    }
    if (ties > 0) met_tie = true;
  };
  // Choosing is a step, so it sees the values as their type holds them.
  Tensor indices = map_lanes<int64_t, double>(Tensor(ElementType::kInt64, pooled_shape(x, window)), rounded(x),
                                              planes_of(x), locate);
  if (!met_tie || tie_order != 0) return indices;
  const int order = node.reading(
      kAnyOrder, "if a window has several equal maxima, the index of the first in row-major order is returned");
  return order == 0 ? indices : indices_of_maxima(node, x, window, windows, order);
}

void max_pool(Node& node) {
  const Tensor& x = node.input(0);
  const double lowest = lowest_value(x.type());
  const Window window = read_pool_window(node, x);
  const Tensor result = Tensor::like(x, pooled_shape(x, window));
  if (result.size() == 0) {
    node.output(0, result);
    return node.output(1, Tensor(ElementType::kInt64, result.shape()));
  }

  const WindowFold windows(window);
  const bool has_empty_window = windows.has_empty_window();
  std::atomic<bool> met_nan = false;
  const auto pool = [&](int64_t, std::span<const double> plane, std::span<double> out) {
    windows.maximum(plane, out);
    if (has_empty_window) std::ranges::replace(out, -INFINITY, lowest);
    if (std::isnan(maximum(out))) met_nan = true;
  };
  node.output(0, map_lanes<double, double>(result, x, planes_of(x), pool));
  if (node.wants_output(1)) node.output(1, indices_of_maxima(node, x, window, windows));
  if (has_empty_window) node.unspecified(kOfNothing);
  if (met_nan) node.unspecified(kNanWins);
}

void global_max_pool(Node& node) {
  const Tensor& x = node.input(0);
  const double lowest = lowest_value(x.type());
  const Tensor result = Tensor::like(x, globally_pooled_shape(x));
  std::atomic<bool> met_nan = false;
  const auto pool = [&](int64_t, std::span<const double> plane, std::span<double> out) {
    out[0] = plane.empty() ? lowest : maximum(plane);
    if (std::isnan(out[0])) met_nan = true;
  };
  node.output(map_lanes<double, double>(result, x, planes_of(x), pool));
  if (x.size() == 0 && result.size() > 0) node.unspecified(kOfNothing);
  if (met_nan) node.unspecified(kNanWins);
}

bool gives_indices(const Node& node) { return node.wants_output(1); }

const Family kMaxPool("pooling", [](Registry& registry) {
  registry.add("MaxPool", 1, max_pool);
  registry.add("GlobalMaxPool", 1, global_max_pool);
  registry.declare({"MaxPool"}, {.selects = {0}, .step = gives_indices});
  registry.declare({"GlobalMaxPool"}, {.selects = {0}});
});

}  // namespace
}  // namespace assay
