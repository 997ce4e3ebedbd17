// Operators that keep some elements and drop the rest.
#include <algorithm>
#include <complex>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// The positions in [0, count) at which `holds`.
template <class F>
Array<int64_t> positions_where(int64_t count, const F& holds) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) total += holds(i) ? 1 : 0;
  Array<int64_t> positions(Tensor(ElementType::kInt64, {total}));
  int64_t* out = positions.data();
  // Written whether it holds or not, because a branch on the data would be mispredicted.
  for (int64_t i = 0, found = 0; found < total; ++i) {
    out[found] = i;
    found += holds(i) ? 1 : 0;
  }
  return positions;
}

template <class Element>
Array<int64_t> positions_unlike_default(const Tensor& x) {
  const auto* elements = reinterpret_cast<const Element*>(x.bytes());
  return positions_where(x.size(), [elements](int64_t i) { return elements[i] != Element(); });
}

// The flat positions of the elements that are not zero, false or the empty string.
Array<int64_t> nonzero_positions(const Tensor& x) {
  if (x.type() == ElementType::kString) return positions_unlike_default<std::string>(x);
  if (x.type() == ElementType::kComplex64) return positions_unlike_default<std::complex<float>>(x);
  if (x.type() == ElementType::kComplex128) return positions_unlike_default<std::complex<double>>(x);
  return positions_unlike_default<uint8_t>(converted(rounded(x), ElementType::kBool));
}

void non_zero(Node& node) {
  const Tensor& x = node.input(0);
  const Array<int64_t> positions = nonzero_positions(x);
  const int64_t count = positions.size();
  const Array<int64_t> coordinates(Tensor(ElementType::kInt64, {x.rank(), count}));
  if (coordinates.size() == 0) return node.output(coordinates);

  // Neighbours mostly share a row, whose coordinates are then worked out once.
  const int64_t last = x.rank() - 1;
  const Shape& shape = x.shape();
  int64_t* out = coordinates.data();
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    int64_t row = positions[begin] / shape[last];
    const int64_t row_start = row * shape[last];
    for (; end < count && positions[end] < row_start + shape[last]; ++end) {
      out[last * count + end] = positions[end] - row_start;
    }
    for (int64_t axis = last - 1; axis >= 0; row /= shape[axis--]) {
      std::fill_n(out + axis * count + begin, end - begin, row % shape[axis]);
    }
  }
  node.output(coordinates);
}

void compress(Node& node) {
  const Tensor x = node.has("axis") ? node.input(0) : node.input(0).reshaped({node.input(0).size()});
  const Tensor& condition = node.input(1);
  const int64_t axis = node.integer_or("axis", 0);
  require(condition.rank() == 1, "the condition must be a vector, not of shape ", condition.shape());
  if (condition.size() > x.dim(axis)) node.deviation("the condition is longer than the axis");
  node.output(take(x, axis, nonzero_positions(condition).span()));
}

void trilu(Node& node) {
  const Tensor& x = node.input(0);
  require(x.rank() >= 2, "the input must have 2 or more dimensions, not shape ", x.shape());
  const int64_t k = node.has_input(1) ? node.input_integer(1) : 0;
  if (x.size() == 0) return node.output(x);
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  const bool upper = node.flag("upper");

  Tensor y = Tensor::zeros(x.type(), x.storage(), x.shape());
  // Copies elements [begin, end) of every matrix.
  const auto keep = [&](int64_t begin, int64_t end) {
    const Layout layout{begin, {rows * columns, 1}};
    copy_box({x.size() / (rows * columns), end - begin}, x, layout, y, layout);
  };
  // Row i is cut before column i + shift. Only rows [first, last) are cut inside; the others are kept or dropped whole.
  const int64_t shift = std::clamp(k, -rows, columns) + (upper ? 0 : 1);
  const int64_t first = std::clamp<int64_t>(1 - shift, 0, rows);
  const int64_t last = std::clamp(columns - shift, first, rows);
  keep(upper ? 0 : last * columns, upper ? first * columns : rows * columns);
  for (int64_t row = first; row < last; ++row) {
    const int64_t cut = row * columns + row + shift;
    keep(upper ? cut : row * columns, upper ? (row + 1) * columns : cut);
  }
  node.output(std::move(y));
}

const Family kSelection("selection", [](Registry& registry) {
  registry.add("NonZero", 9, non_zero);
  registry.add("Compress", 9, compress);
  registry.add("Trilu", 14, trilu);
  registry.declare({"NonZero"}, {.step = true});
  registry.declare({"Compress", "Trilu"}, {.copies = {0}, .shapes = {1}});
});

}  // namespace
}  // namespace assay
