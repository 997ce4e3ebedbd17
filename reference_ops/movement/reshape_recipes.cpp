// Operators that read or change a shape, or reorder or repeat elements.
#include <algorithm>

#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

Shape filled(Draft& draft, int64_t min_rank = 0, int64_t max_rank = 4) {
  Shape shape = draft.shape(min_rank, max_rank);
  draft.fill(0, shape);
  return shape;
}

void shape_of(Draft& draft) {
  const int64_t rank = std::ssize(filled(draft));
  for (const char* name : {"start", "end"}) {
    if (draft.vary()) draft.set(name, draft.between(-rank - 1, rank + 1));
  }
}

void reshape(Draft& draft) {
  const Shape from = filled(draft);
  Shape to;
  for (const int64_t dim : from) {
    if (!to.empty() && draft.random().chance()) {
      to.back() *= dim;
    } else {
      to.insert(to.begin() + draft.between(0, std::ssize(to)), dim);
    }
  }
  if (draft.vary() || (to.empty() && draft.version() < 5)) to.push_back(1);
  const bool empty = element_count(from) == 0;
  const bool literal_zeros = draft.has_attribute("allowzero") && (empty || draft.vary());
  if (literal_zeros) draft.set("allowzero", 1);
  if (empty && !literal_zeros) to = joined(from, {1});
  for (size_t axis = 0; axis < std::min(from.size(), to.size()) && !literal_zeros; ++axis) {
    if (to[axis] == from[axis] && draft.vary()) to[axis] = 0;
  }
  if (!empty && !to.empty() && draft.vary()) to[draft.between(0, std::ssize(to) - 1)] = -1;
  draft.set("shape", to);
}

void flatten(Draft& draft) {
  const int64_t rank = std::ssize(filled(draft));
  if (rank == 0 || draft.vary()) draft.set("axis", draft.between(draft.version() >= 11 ? -rank : 0, rank));
}

void squeeze(Draft& draft) {
  Shape shape = draft.shape(1);
  Ints axes = draft.axes(std::ssize(shape));
  if (draft.version() == 1) std::ranges::sort(axes);  // as ONNX's shape inference assumes
  for (const int64_t axis : axes) shape[normalize_axis(axis, std::ssize(shape))] = 1;
  draft.fill(0, shape);
  if (draft.vary()) draft.set("axes", axes);
}

void unsqueeze(Draft& draft) {
  const int64_t rank = std::ssize(filled(draft, 0, 3));
  Ints axes = draft.axes(rank + 2);
  axes.resize(std::min<size_t>(axes.size(), 2));
  if (axes.size() == 1) axes = {draft.axis(rank + 1)};
  draft.set("axes", axes);
}

void transpose(Draft& draft) {
  const Ints order = draft.shuffled(std::ssize(filled(draft, 0, 5)));
  if (!order.empty() && draft.vary()) draft.set("perm", order);
}

void move_blocks(Draft& draft) {
  const int64_t side = draft.pick({2, 1, 3});
  Shape shape = draft.shape(4, 4);
  const bool to_space = draft.op() == "DepthToSpace";
  shape[to_space ? 1 : 2] *= side;
  shape[to_space ? 1 : 3] *= side;
  draft.fill(0, shape);
  draft.set("blocksize", side);
  if (!draft.is(Flavour::kPlain)) draft.set("mode", draft.pick({"DCR", "CRD"}));
}

void reverse_sequence(Draft& draft) {
  const Shape shape = filled(draft, 2);
  const int time_axis = draft.pick({0, 1});
  if (time_axis == 1) {
    draft.set("time_axis", 1);
    draft.set("batch_axis", 0);
  }
  Ints lengths(shape[1 - time_axis]);
  for (int64_t& length : lengths) length = draft.between(0, shape[time_axis]);
  draft.set("sequence_lens", lengths);
}

void expand(Draft& draft) {
  Shape full = draft.shape();
  Shape from = draft.broadcastable(full);
  if (draft.fitted()) {
    from = full;
    if (draft.vary()) full.insert(full.begin(), 1);
    for (int64_t& dim : full) dim = dim == 1 ? draft.size() : dim;
  } else if (draft.is(Flavour::kPlain)) {
    from[1] = 1;
  }
  draft.fill(0, from);
  draft.set("shape", draft.broadcastable(full));
}

void tile(Draft& draft) {
  const int64_t rank = std::ssize(filled(draft, draft.version() == 1 ? 1 : 0, 3));
  Ints repeats(rank);
  for (int64_t& count : repeats) count = draft.pick({2, 1, 1, 2, 3, 0});
  draft.set("repeats", repeats);
  if (draft.version() > 1) return;
  draft.set("tiles", repeats[0]);
  draft.set("axis", draft.axis(rank));
}

const Recipes kShapes([](Recipes& recipes) {
  recipes.add({"Shape"}, shape_of);
  recipes.add({"Reshape"}, reshape);
  recipes.add({"Flatten"}, flatten);
  recipes.add({"Squeeze"}, squeeze);
  recipes.add({"Unsqueeze"}, unsqueeze);
  recipes.add({"Transpose"}, transpose);
  recipes.add({"DepthToSpace", "SpaceToDepth"}, move_blocks);
  recipes.add({"ReverseSequence"}, reverse_sequence);
  recipes.add({"Expand"}, expand);
  recipes.add({"Tile"}, tile);
});

}  // namespace
}  // namespace assay
