#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/movement/counts.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

void expand(Node& node) {
  const Tensor& x = node.input(0);
  node.output(broadcast_to(x, broadcast_shapes(x.shape(), node.input_integers(1))));
}

Tensor tiled(const Tensor& x, const Ints& repeats) {
  require(std::ssize(repeats) == x.rank(), "repeats ", repeats, " do not fit shape ", x.shape());
  // Each axis gets a new one before it, along which it is broadcast.
  Shape once;
  Shape repeated;
  Shape merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require(repeats[axis] >= 0, "repeats ", repeats, " include a negative number");
    once.insert(once.end(), {1, x.dim(axis)});
    repeated.insert(repeated.end(), {repeats[axis], x.dim(axis)});
    merged.push_back(checked_multiply(repeats[axis], x.dim(axis)));
  }
  if (element_count(merged) == 0) return Tensor::like(x, merged);
  return broadcast_to(x.reshaped(once), repeated).reshaped(merged);
}

void tile(Node& node) { node.output(tiled(node.input(0), node.input_integers(1))); }

void tile_one_axis(Node& node) {
  const Tensor& x = node.input(0);
  Ints repeats(x.rank(), 1);
  const int64_t axis = normalize_axis(whole_numbers(node.input_scalar(2))[0], x.rank());
  repeats[axis] = whole_numbers(node.input_scalar(1))[0];
  node.output(tiled(x, repeats));
}

void imply_full_shape(StatedCase& stated) {
  if (const Shape* shape = stated.shape_to_imply()) stated.imply("shape", *shape);
}

const Family kRepeat("repetition", [](Registry& registry) {
  registry.add("Expand", 8, expand);
  registry.add("Tile", 1, tile_one_axis);
  registry.add("Tile", 6, tile);
  registry.declare({"Expand"}, {.copies = {0}, .shapes = {1}, .imply_settings = imply_full_shape});
  registry.declare({"Tile"}, {.copies = {0}, .shapes = {1, 2}});
});

}  // namespace
}  // namespace assay
