// Operators that read or change a shape, and leave the elements where they lie.
#include <algorithm>

#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

void identity(Node& node) { node.output(node.take(0)); }

void shape_of(Node& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto clamped = [rank](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(node.integer_or("start", 0));
  const int64_t end = std::max(start, clamped(node.integer_or("end", rank)));
  node.output(make_vector(Ints(shape.begin() + start, shape.begin() + end)));
}

void size_of(Node& node) { node.output(make_scalar(ElementType::kInt64, node.input(0).size())); }

void reshape(Node& node) {
  const Tensor& data = node.input(0);
  const Ints wanted = node.version() < 5 ? node.integers("shape") : node.input_integers(1);
  Shape shape = wanted;
  int64_t* inferred = nullptr;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !node.flag("allowzero")) {
      require(axis < data.rank(), "shape ", wanted, " copies dimension ", axis, ", which ", data.shape(), " lacks");
      shape[axis] = data.dim(axis);
    } else if (shape[axis] == -1) {
      require(inferred == nullptr, "shape ", wanted, " has more than one -1");
      inferred = &shape[axis];
      *inferred = 1;
    }
  }
  if (inferred != nullptr) {
    const int64_t known = element_count(shape);
    require(known > 0, "the -1 in shape ", wanted, " cannot be inferred, because another dimension is 0");
    require(data.size() % known == 0, "cannot reshape ", data.shape(), " to ", wanted);
    *inferred = data.size() / known;
  }
  node.output(data.reshaped(std::move(shape)));
}

void note_negative_axis(const Node& node, int64_t axis) {
  if (axis < 0 && node.version() < 11) node.deviation("a negative axis needs opset 11 or later");
}

void flatten(Node& node) {
  const Tensor& data = node.input(0);
  const int64_t given = node.integer("axis");
  note_negative_axis(node, given);
  const int64_t axis = given == data.rank() ? given : normalize_axis(given, data.rank());
  node.output(data.reshaped({element_count(data.shape(), 0, axis), element_count(data.shape(), axis, data.rank())}));
}

Ints listed_axes(const Node& node) { return node.version() < 13 ? node.integers("axes") : node.input_integers(1); }

// Which of `rank` axes are listed.
std::vector<bool> marked(const Node& node, const Ints& axes, int64_t rank) {
  std::vector<bool> marks(rank);
  for (const int64_t axis : axes) {
    note_negative_axis(node, axis);
    marks[normalize_axis(axis, rank)] = true;
  }
  return marks;
}

void squeeze(Node& node) {
  const Tensor& data = node.input(0);
  const bool listed = node.has("axes") || node.has_input(1);
  const Ints axes = listed ? listed_axes(node) : Ints();
  bool all = axes.empty() && !node.has_input(1);
  if (listed && axes.empty() && std::ranges::count(data.shape(), 1) > 0) {
    all ^= node.reading(2, all ? "an empty 'axes' attribute removes every dimension of 1"
                               : "an empty 'axes' input removes no dimension") == 1;
  }
  const std::vector<bool> removed = marked(node, axes, data.rank());
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    require(!removed[axis] || data.dim(axis) == 1, "axis ", axis, " of shape ", data.shape(), " is not of size 1");
    if (data.dim(axis) != 1 || !(all || removed[axis])) shape.push_back(data.dim(axis));
  }
  node.output(data.reshaped(std::move(shape)));
}

void unsqueeze(Node& node) {
  const Tensor& data = node.input(0);
  const Ints axes = listed_axes(node);
  const std::vector<bool> inserted = marked(node, axes, data.rank() + std::ssize(axes));
  require(std::ranges::count(inserted, true) == std::ssize(axes), "axes ", axes, " name an axis twice");
  Shape shape;
  int64_t next = 0;
  for (const bool is_new : inserted) shape.push_back(is_new ? 1 : data.dim(next++));
  node.output(data.reshaped(std::move(shape)));
}

void imply_new_shape(StatedCase& stated) {
  const Shape* shape = stated.shape_to_imply();
  if (shape == nullptr || stated.gives("shape")) return;
  if (stated.version >= 14 && std::ranges::count(*shape, 0) > 0) stated.imply("allowzero", int64_t{1});
  stated.imply("shape", *shape);
}

const Family kReshape("shape", [](Registry& registry) {
  registry.add("Identity", 1, identity);
  registry.add("Shape", 1, shape_of);
  registry.add("Size", 1, size_of);
  registry.add("Reshape", 1, reshape);
  registry.add("Flatten", 1, flatten);
  registry.add("Squeeze", 1, squeeze);
  registry.add("Unsqueeze", 1, unsqueeze);
  registry.declare({"Identity"}, {.copies = {0}, .elementwise = true});
  registry.declare({"Shape", "Size"}, {.shape_only = {0}});
  registry.declare({"Reshape"}, {.copies = {0}, .shapes = {1}, .imply_settings = imply_new_shape});
  registry.declare({"Flatten"}, {.copies = {0}});
  registry.declare({"Squeeze", "Unsqueeze"}, {.copies = {0}, .shapes = {1}});
});

}  // namespace
}  // namespace assay
