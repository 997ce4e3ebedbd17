#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

enum class Mode { kConstant, kReflect, kEdge, kWrap };

// What is added to each end of one axis; a negative amount crops.
struct Margin {
  int64_t before = 0;
  int64_t after = 0;
};

// The box of the input that survives the cropping, and the shape of the output.
struct Padding {
  Padding(const Shape& shape, const std::vector<Margin>& margins) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto [before, after] = margins[axis];
      const int64_t size = shape[axis];
      padded.push_back(checked_add(checked_add(before, after), size));
      require(padded.back() >= 0, "pads ", before, " and ", after, " remove more than the ", size, " elements of axis ",
              axis);
      first.push_back(-std::clamp<int64_t>(before, -size, 0));
      kept.push_back(std::max<int64_t>(size - first.back() + std::min<int64_t>(after, 0), 0));
      place.push_back(std::max<int64_t>(before, 0));
    }
  }

  Ints first;  // of the box in the input
  Shape kept;
  Ints place;  // of the box in the output
  Shape padded;
};

Layout box_at(const Ints& corner, const Shape& shape) {
  const Ints strides = row_major_strides(shape);
  return {offset_of(corner, strides), strides};
}

Tensor pad_with(const Tensor& fill, const Tensor& x, const Padding& padding) {
  Tensor y = extract(stored_as(fill, common_storage(x, fill)), padding.padded, {0, Ints(x.rank(), 0)});
  if (element_count(padding.kept) > 0) {
    copy_box(padding.kept, x, box_at(padding.first, x.shape()), y, box_at(padding.place, y.shape()));
  }
  return y;
}

// The element of an axis of `size` that appears at `position`, which may lie outside the axis.
int64_t source_of(Mode mode, int64_t position, int64_t size) {
  if (mode == Mode::kEdge || size == 1 || (position >= 0 && position < size))
    return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == Mode::kWrap ? size : 2 * (size - 1);
  const int64_t phase = position - floor_divide(position, period) * period;
  return phase < size ? phase : period - phase;
}

Tensor pad_from_itself(const Node& node, Mode mode, const Tensor& x, const Padding& padding) {
  if (element_count(padding.padded) == 0) return Tensor::like(x, padding.padded);
  require(element_count(padding.kept) > 0, "no element of shape ", x.shape(), " is left to pad with");
  check_memory(element_count(padding.padded), info(x.storage()).bytes);
  // Axes that shrink go first. Of the others, the last moves single elements, so it goes while there are fewest.
  Ints axes = count_up(x.rank());
  std::ranges::reverse(axes);
  std::ranges::stable_partition(axes, [&](int64_t axis) { return padding.padded[axis] < x.dim(axis); });
  Tensor y = x;
  for (const int64_t axis : axes) {
    const int64_t size = x.dim(axis), first = padding.first[axis];
    if (padding.padded[axis] == size && padding.kept[axis] == size) continue;
    Array<int64_t> cropped_first(Shape{padding.padded[axis]}), padded_first(cropped_first.shape());
    for (int64_t i = 0; i < cropped_first.size(); ++i) {
      cropped_first[i] = first + source_of(mode, i - padding.place[axis], padding.kept[axis]);
      padded_first[i] = source_of(mode, first + i - padding.place[axis], size);
    }
    const bool crops_first = std::ranges::equal(cropped_first, padded_first) ||
                             node.reading(2, "an axis that is both cropped and padded is cropped first") == 0;
    y = take(y, axis, (crops_first ? cropped_first : padded_first).span());
  }
  return y;
}

// The example of version 1 lists both ends of one axis after the other, against its attribute's text.
Ints paddings_of_first_version(const Node& node) {
  const Ints& given = node.integers("paddings");
  Ints by_axis = given;
  for (size_t i = 0; given.size() % 2 == 0 && i < given.size(); ++i)
    by_axis[i / 2 + i % 2 * given.size() / 2] = given[i];
  constexpr std::string_view kPoint =
      "'paddings' lists all beginnings and then all ends, although the specification's example does not";
  return by_axis == given || node.reading(2, kPoint) == 0 ? given : by_axis;
}

std::vector<Margin> margins_of(const Node& node, int64_t rank) {
  const Ints pads = node.version() >= 11  ? node.input_integers(1)
                    : node.version() == 1 ? paddings_of_first_version(node)
                                          : node.integers("pads");
  const Ints axes = node.has_input(3) ? normalize_axes(node.input_integers(3), rank) : count_up(rank);
  require(pads.size() == 2 * axes.size(), "pads ", pads, " do not give two numbers for each of ", axes.size(), " axes");
  std::vector<Margin> margins(rank);
  for (size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads[i], pads[axes.size() + i]};
  return margins;
}

Tensor fill_of(const Node& node, ElementType type) {
  if (node.has("value") && is_numeric(type)) return make_scalar(type, node.real("value"));
  if (node.has_input(2)) {
    if (node.input(2).size() > 0) return node.input_scalar(2);
    node.deviation("input 'constant_value' is empty, and is taken as omitted");
  }
  if (type == ElementType::kFloat8E8M0)
    node.unspecified("float8e8m0 has no zero, so its smallest value is used for padding");
  return Tensor::zeros(type, {});
}

void pad(Node& node) {
  const Tensor& x = node.input(0);
  const Mode mode = node.choice<Mode>("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == Mode::kWrap && node.version() < 19) node.deviation("mode 'wrap' needs opset 19 or later");
  const Padding padding(x.shape(), margins_of(node, x.rank()));
  node.output(mode == Mode::kConstant ? pad_with(fill_of(node, x.type()), x, padding)
                                      : pad_from_itself(node, mode, x, padding));
}

void center_crop_pad(Node& node) {
  const Tensor& x = node.input(0);
  const Ints sizes = node.input_integers(1);
  const Ints axes = normalize_axes(node.integers_or("axes", count_up(x.rank())), x.rank());
  require(sizes.size() == axes.size(), "shape ", sizes, " does not fit axes ", axes);
  std::vector<Margin> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    require(sizes[i] >= 0, "shape ", sizes, " has a negative dimension");
    // Whether it is added or removed, the odd element is at the end.
    const int64_t change = sizes[i] - x.dim(axes[i]);
    margins[axes[i]] = {change / 2, change - change / 2};
  }
  node.output(pad_with(Tensor::zeros(x.type(), {}), x, Padding(x.shape(), margins)));
}

const Family kPad("padding", [](Registry& registry) {
  registry.add("Pad", 1, pad);
  registry.add("CenterCropPad", 18, center_crop_pad);
  registry.declare({"Pad"}, {.copies = {0, 2}, .shapes = {1, 3}, .renamed = {{"value", "constant_value"}}});
  registry.declare({"CenterCropPad"}, {.copies = {0}, .shapes = {1}});
});

}  // namespace
}  // namespace assay
