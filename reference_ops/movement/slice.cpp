#include <algorithm>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

struct Selection {
  int64_t first;
  int64_t count;
};

Selection select(const Node& node, int64_t size, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step is 0");
  if (size == 0) return {0, 0};
  if (start < 0) start += size;
  if (end < 0) end += size;
  if (step > 0) {
    start = std::clamp<int64_t>(start, 0, size);
    end = std::clamp<int64_t>(end, start, size);
    return {start, ceil_divide(end - start, step)};
  }
  // Opset 13 states this clamping; earlier ones only refer to numpy, which selects nothing here.
  if (start < 0 && end < 0 && node.version() < 13 &&
      node.reading(2, "stepping backward from before the first element selects that element") == 1) {
    return {0, 0};
  }
  start = std::clamp<int64_t>(start, 0, size - 1);
  end = std::clamp<int64_t>(end, -1, start);
  return {start, start == end ? 0 : (end + 1 - start) / step + 1};
}

void slice(Node& node) {
  const Tensor& data = node.input(0);
  const Ints starts = node.version() < 10 ? node.integers("starts") : node.input_integers(1);
  const Ints ends = node.version() < 10 ? node.integers("ends") : node.input_integers(2);
  const Ints axes = normalize_axes(
      node.has_input(3) ? node.input_integers(3) : node.integers_or("axes", count_up(std::ssize(starts))), data.rank());
  const Ints steps = node.has_input(4) ? node.input_integers(4) : Ints(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(), "starts ",
          starts, ", ends ", ends, ", axes ", axes, " and steps ", steps, " differ in length");

  Shape shape = data.shape();
  Layout source{0, row_major_strides(shape)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [first, count] = select(node, shape[axes[i]], starts[i], ends[i], steps[i]);
    int64_t& stride = source.strides[axes[i]];
    if (count > 0) source.offset += first * stride;
    if (count > 1) stride *= steps[i];
    shape[axes[i]] = count;
  }
  node.output(extract(data, shape, source));
}

const Family kSlice("slice", [](Registry& registry) {
  registry.add("Slice", 1, slice);
  registry.declare({"Slice"}, {.copies = {0}, .shapes = {1, 2, 3, 4}});
});

}  // namespace
}  // namespace assay
