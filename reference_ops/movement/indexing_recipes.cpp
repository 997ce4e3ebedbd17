// Operators that gather, scatter or find elements by index.
#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

// The same position, from opset 11 on sometimes counted from the end.
int64_t either_end(Draft& draft, int64_t position, int64_t size) {
  return draft.version() >= 11 && draft.vary() ? position - size : position;
}

int64_t any_index(Draft& draft, int64_t size) { return either_end(draft, draft.between(0, size - 1), size); }

void set_indices(Draft& draft, const Shape& shape, const Ints& indices) {
  draft.set("indices", make_tensor(ElementType::kInt64, shape, indices));
}

// Sets a reduction that has a meaning for the type, some of the time. Without one, no element may be updated twice.
bool reduces(Draft& draft) {
  const ElementType type = draft.type(0);
  if (!draft.has_attribute("reduction") || draft.is(Flavour::kPlain) || type == ElementType::kString) return false;
  const bool averages = draft.version() >= 29 && (is_floating(type) || is_integer(type)) && draft.vary();
  const std::string reduction = averages ? "mean"
                                : draft.version() >= 18 && is_numeric(type)
                                    ? draft.pick({"none", "add", "mul", "max", "min"})
                                    : draft.pick({"none", "add", "mul"});
  draft.set("reduction", reduction);
  return reduction != "none";
}

void gather(Draft& draft) {
  const Shape data = draft.shape(1);
  draft.fill(0, data);
  const int64_t size = data[draft.choose_axis(data)];
  Shape shape(draft.is(Flavour::kLowRank) ? 0 : draft.pick({1, 0, 2}));
  for (int64_t& dim : shape) dim = draft.between(1, 4);
  if (size == 0) shape.push_back(0);
  Ints indices(element_count(shape));
  for (int64_t& index : indices) index = any_index(draft, size);
  set_indices(draft, shape, indices);
}

void along_axis(Draft& draft) {
  const Shape data = draft.shape(1);
  draft.fill(0, data);
  const int64_t axis = draft.choose_axis(data);
  const int64_t size = data[axis];
  const bool scatters = draft.op() != "GatherElements";
  const bool may_repeat = !scatters || reduces(draft);
  Shape shape = data;
  for (int64_t& dim : shape) dim -= dim > 1 && draft.vary() && draft.vary() ? 1 : 0;
  shape[axis] = size == 0 ? 0 : draft.between(1, may_repeat ? size + 2 : size);
  const Ints order = draft.shuffled(size);
  Ints indices;
  for_each_index(shape, [&](const Ints& at, int64_t) {
    const int64_t diagonal = offset_of(at, Ints(at.size(), 1));
    indices.push_back(may_repeat ? any_index(draft, size) : either_end(draft, order[diagonal % size], size));
  });
  set_indices(draft, shape, indices);
  if (scatters) draft.fill(2, shape);
}

void at_tuples(Draft& draft) {
  const Shape data = draft.shape(1);
  draft.fill(0, data);
  const int64_t rank = std::ssize(data);
  const bool scatters = draft.op() == "ScatterND";
  const bool may_repeat = !scatters || reduces(draft);
  const int64_t batch = draft.has_attribute("batch_dims") && draft.vary() ? draft.between(0, rank - 1) : 0;
  if (batch > 0) draft.set("batch_dims", batch);
  const int64_t width = draft.between(1, rank - batch);
  const Shape indexed(data.begin() + batch, data.begin() + batch + width);
  const int64_t places = element_count(indexed);

  Shape tuples(data.begin(), data.begin() + batch);
  if (places == 0 || !draft.is(Flavour::kLowRank))
    tuples.push_back(std::min(draft.size(), may_repeat ? 4 * places : places));
  if (draft.vary()) tuples.push_back(may_repeat ? 2 : 1);
  const Ints order = draft.shuffled(places);
  Ints indices;
  for (int64_t i = 0; i < element_count(tuples); ++i) {
    const Ints tuple = unravel(may_repeat ? draft.between(0, places - 1) : order[i], indexed);
    for (int64_t axis = 0; axis < width; ++axis) indices.push_back(either_end(draft, tuple[axis], indexed[axis]));
  }
  set_indices(draft, joined(tuples, {width}), indices);
  if (scatters) draft.fill(2, joined(tuples, Shape(data.begin() + width, data.end())));
}

void tensor_scatter(Draft& draft) {
  Shape shape = draft.shape(2);
  draft.fill(0, shape);
  const int64_t rank = std::ssize(shape);
  int64_t axis = rank - 2;
  if (axis == 0 || draft.vary()) {
    axis = draft.between(1, rank - 1);
    draft.set("axis", either_end(draft, axis, rank));
  }
  const int64_t capacity = shape[axis];
  const int64_t steps = shape[axis] = draft.between(std::min<int64_t>(capacity, 1), capacity);
  draft.fill(1, shape);
  const bool circular = capacity > 0 && draft.vary();
  if (circular) draft.set("mode", "circular");
  Ints firsts(shape[0]);
  for (int64_t& first : firsts) first = draft.between(0, circular ? 2 * capacity : capacity - steps);
  if (circular || draft.vary()) draft.set("write_indices", firsts);
}

void non_zero(Draft& draft) {
  Tensor x = draft.values(draft.type(0), draft.shape());
  const Tensor zero = Tensor::zeros(x.type(), {});
  for (int64_t i = 0; i < x.size(); ++i) {
    if (draft.random().chance(0.4)) copy_run(zero, 0, x, i, 1);
  }
  draft.input(0, x);
}

const Recipes kIndexing([](Recipes& recipes) {
  recipes.add({"Gather"}, gather);
  recipes.add({"GatherElements", "Scatter", "ScatterElements"}, along_axis);
  recipes.add({"GatherND", "ScatterND"}, at_tuples);
  recipes.add({"TensorScatter"}, tensor_scatter);
  recipes.add({"NonZero"}, non_zero);
});

}  // namespace
}  // namespace assay
